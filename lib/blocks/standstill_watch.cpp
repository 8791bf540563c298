#include "blocks/standstill_watch.h"

#include "blocks/deadlock.h"
#include "blocks/log.h"
#include "blocks/ring_gate.h"
#include "blocks/ring_window.h"

#include <gnuradio/block_detail.h>

#include <algorithm>
#include <condition_variable>
#include <set>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Clock;

constexpr std::chrono::milliseconds between_looks{20};
/// A sink may leave its input alone for a while, and a wider gate would then only add delay.
constexpr std::chrono::milliseconds patience_with_a_pause{250};
constexpr std::chrono::seconds patience_with_a_deadlock{1};

/// A sum that changes whenever an item is read or written, or a block ends.
std::uint64_t items_moved(const graph::Blocks& blocks) {
    std::uint64_t sum = 0;
    for (const gr::block* block : blocks) {
        for (gr::buffer_reader* input : graph::inputs_of(*block)) {
            const gr::thread::scoped_lock lock(*input->mutex());
            sum +=
                input->nitems_read() + input->buffer()->nitems_written() + (input->done() ? 1 : 0);
        }
    }
    return sum;
}

void wake_up(const gr::block* block) {
    block->detail()->d_tpb.notify_msg();
}

/// A block's thread clears this flag each time that it looks for work. A Throttle that sleeps, or a
/// source that waits for samples, is still inside its last call and has not.
bool has_woken(const gr::block* block) {
    const gr::block_detail_sptr detail = block->detail();
    const gr::thread::scoped_lock lock(detail->d_tpb.mutex);
    return detail->done() || !detail->d_tpb.input_changed;
}

} // namespace

std::shared_ptr<StandstillWatch> StandstillWatch::shared() {
    static std::mutex mutex;
    static std::weak_ptr<StandstillWatch> running;
    const std::lock_guard lock(mutex);
    auto watch = running.lock();
    if (!watch) {
        running = watch = std::make_shared<StandstillWatch>();
    }
    return watch;
}

void StandstillWatch::add(RingWindow& window) {
    const std::lock_guard lock(mutex_);
    windows_[&window] = {.since = Clock::now()};
}

void StandstillWatch::remove(RingWindow& window) {
    const std::lock_guard lock(mutex_);
    windows_.erase(&window);
}

void StandstillWatch::run(const std::stop_token& stop) {
    std::condition_variable_any sleep;
    std::unique_lock lock(mutex_);
    while (!sleep.wait_for(lock, stop, between_looks, [&] { return stop.stop_requested(); })) {
        std::set<const gr::block*> seen;
        for (auto& [first, still] : windows_) {
            if (seen.contains(&first->block_)) {
                continue;
            }
            // Blocks that are still starting may be adding gates to the rings.
            const auto gates = RingGate::hold_all();
            const graph::Blocks blocks = graph::connected_to(first->block_);
            seen.insert(blocks.begin(), blocks.end());
            std::vector<RingWindow*> windows;
            for (const auto& [window, unused] : windows_) {
                if (std::ranges::contains(blocks, &window->block_)) {
                    windows.push_back(window);
                }
            }
            look_at(blocks, windows, still);
        }
    }
}

void StandstillWatch::look_at(const graph::Blocks& blocks, const std::vector<RingWindow*>& windows,
                              Stillness& still) {
    const auto now = Clock::now();
    if (const std::uint64_t moved = items_moved(blocks); moved != still.moved) {
        still = {moved, now};
        return;
    }
    if (still.wakings > 0 && !std::ranges::all_of(blocks, has_woken)) {
        return;
    }
    // Once a block has woken twice, it has finished a whole look for work.
    if (still.wakings >= 2 && items_moved(blocks) == still.moved &&
        relieve(blocks, windows, now - still.since)) {
        still = {still.moved, now};
    }
    still.wakings = std::min(still.wakings + 1, 2);
    std::ranges::for_each(blocks, wake_up);
}

bool StandstillWatch::relieve(const graph::Blocks& blocks, const std::vector<RingWindow*>& windows,
                              ::pulsecomp::Seconds lasted) {
    const std::optional<Deadlock> deadlock = find_deadlock(blocks, [&](const gr::block& block) {
        const auto ours = std::ranges::find(
            windows, &block, [](const RingWindow* window) { return &window->block_; });
        return ours != windows.end() ? (*ours)->input_need_.load() : graph::declared_need(block);
    });
    if (!deadlock && lasted < patience_with_a_pause) {
        return false;
    }
    bool widened = false;
    for (const RingWindow* window : windows) {
        for (RingGate* gate : window->outputs_) {
            widened |= gate->widen();
        }
        for (RingGate* gate : window->inputs_) {
            widened |= gate->widen();
            if (deadlock) {
                gate->hurry();
            }
        }
    }
    if (widened || !deadlock || lasted < patience_with_a_deadlock) {
        return widened;
    }
    const std::string why = deadlock->explain();
    if (std::ranges::none_of(windows, [](auto* window) { return bool(window->on_deadlock_); })) {
        gr::logger log("pulsecomp");
        log_error(log, why);
    }
    for (const RingWindow* window : windows) {
        if (window->on_deadlock_) {
            window->on_deadlock_(why);
        }
    }
    deadlock->end_flowgraph();
    return true;
}

} // namespace gr::pulsecomp
