#include "runtime/stream_core.h"

#include "core/same_filter.h"
#include "runtime/placement.h"

#include <fmt/core.h>

#include <ranges>

namespace pulsecomp {

StreamCore::StreamCore(StreamCutter& cutter, backend::OperationPtr operation, Options options)
    : cutter_(cutter), options_(std::move(options)), timer_(cutter.layout().max_latency) {
    const auto placed = place_stream(std::move(operation), options_, monitor_);
    latest_ = tuning_ = {placed->shared_operation(), placed};
    placed->publish();
    options_.device = placed->info().device;
}

std::optional<int> StreamCore::card() const {
    const bool on_gpu = options_.device.kind == Device::Kind::cuda;
    return on_gpu ? std::optional(options_.device.index) : std::nullopt;
}

void StreamCore::prepare(const Filter& reference) {
    constexpr std::size_t most_prepared = 32;
    const std::lock_guard setting(setter_mutex_);
    prepared_.emplace_back(reference, prepare_change(cutter_.plan(reference)));
    if (prepared_.size() > most_prepared) {
        prepared_.pop_front();
    }
}

void StreamCore::set_reference(const Reference& reference,
                               std::optional<std::uint64_t> first_pulse) {
    if (first_pulse && cutter_.layout().pulse_step == 0) {
        throw std::invalid_argument(
            "a continuous stream has no pulse_index; use pulse_framer and pulse_compressor");
    }
    const std::lock_guard setting(setter_mutex_);
    // Each change builds on the one prepared before it, so one that is passed over is of no use.
    while (!prepared_.empty() &&
           !(reference.filter() && same_filter(prepared_.front().first, *reference.filter()))) {
        prepared_.pop_front();
    }
    Change change = prepared_.empty() ? prepare_change(cutter_.plan(reference))
                                      : std::move(prepared_.front().second);
    if (!prepared_.empty()) {
        prepared_.pop_front();
    }
    change.changes = changes_ + 1;
    schedule(std::move(change), first_pulse);
    ++changes_;
}

/// The caller holds `setter_mutex_`.
StreamCore::Change StreamCore::prepare_change(backend::OperationPtr next) {
    Change change{{next, latest_.pipeline}, nullptr, changes_};
    if (next->has_plan_of(*latest_.operation) &&
        latest_.pipeline->info().device.kind == options_.device.kind) {
        change.install = latest_.pipeline->retune(next->coefficients());
    } else {
        try {
            change.tuning.pipeline = place_stream(next, options_, monitor_);
        } catch (const DeviceError& error) {
            if (options_.on_fault == OnFault::stop) {
                throw;
            }
            Options on_cpu = options_;
            on_cpu.device = {Device::Kind::cpu};
            change.tuning.pipeline = place_stream(next, on_cpu, monitor_);
            change.tuning.pipeline->await_gpu(error.fault(), options_);
        }
        change.tuning.operation = change.tuning.pipeline->shared_operation();
    }
    latest_ = change.tuning;
    return change;
}

void StreamCore::schedule(Change change, std::optional<std::uint64_t> first_pulse) {
    constexpr std::size_t most_scheduled = 4096;
    change.first_pulse = first_pulse;
    std::vector<Change> overruled; // destroyed once the lock is free again
    const std::lock_guard lock(change_mutex_);
    for (; !scheduled_.empty() && scheduled_.back().first_pulse >= first_pulse;
         scheduled_.pop_back()) {
        overruled.push_back(std::move(scheduled_.back()));
    }
    if (scheduled_.size() == most_scheduled) {
        throw std::invalid_argument(
            fmt::format("{} changes already wait for their pulses", most_scheduled));
    }
    scheduled_.push_back(std::move(change));
    has_change_ = true;
}

/// Makes the input seem to end before the first pulse of a change, so that the cutter finishes what
/// belongs to the old reference. Once all that is consumed, the change is due.
StreamBuffers::Input StreamCore::until_change(StreamBuffers& buffers, StreamBuffers::Input input) {
    if (!has_change_ || input.items == 0) {
        return input;
    }
    const std::lock_guard lock(change_mutex_);
    for (Change& change : scheduled_) {
        if (!change.first_pulse) {
            continue;
        }
        const auto offsets = std::views::iota(0UZ, input.items);
        const auto before = static_cast<std::size_t>(
            std::ranges::partition_point(offsets,
                                         [&](std::size_t offset) {
                                             return buffers.facts(offset).index <
                                                    *change.first_pulse;
                                         }) -
            offsets.begin());
        if (before > 0) {
            return before < input.items ? StreamBuffers::Input{before, true} : input;
        }
        change.first_pulse.reset();
    }
    return input;
}

bool StreamCore::change_is_due() {
    if (!has_change_ || short_stream_) {
        return false;
    }
    const std::lock_guard lock(change_mutex_);
    return !scheduled_.front().first_pulse &&
           cutter_.can_switch_to(*scheduled_.front().tuning.operation);
}

/// Nothing may be in flight.
void StreamCore::apply_change() {
    std::unique_lock lock(change_mutex_);
    // Another change may have taken the place of the one that was due.
    if (scheduled_.front().first_pulse ||
        !cutter_.can_switch_to(*scheduled_.front().tuning.operation)) {
        return;
    }
    Change change = std::move(scheduled_.front());
    scheduled_.pop_front();
    has_change_ = !scheduled_.empty();
    lock.unlock();

    if (change.install) {
        change.install();
    }
    tuning_ = std::move(change.tuning);
    tuning_.pipeline->publish();
    if (std::exchange(applied_changes_, change.changes) != change.changes) {
        events_.emplace_back(submitted_, Event{Event::Kind::new_reference, 0, {}, change.changes});
    }
}

void StreamCore::start(std::size_t input_ring, std::size_t output_ring, bool locked, bool resume) {
    input_ring_ = input_ring;
    output_ring_ = output_ring;
    locked_ = locked;
    if (!resume) {
        consumed_ = released_ = 0;
    }
    submitted_ = released_;
    cutter_.start(resume);
    last_batch_ = Clock::now(); // so that the first pulse finds a resident block awake
    timer_ = BatchTimer(cutter_.layout().max_latency);
}

void StreamCore::stop() noexcept {
    pipeline().abandon();
    pipeline().take_events();
    short_stream_.reset();
    batch_starts_.clear();
    // A change that no output has shown yet is told at the next one.
    std::erase_if(events_,
                  [](auto& entry) { return entry.second.kind != Event::Kind::new_reference; });
    for (auto& entry : events_) {
        entry.first = 0;
    }
}

std::size_t StreamCore::full_batch() const {
    return cutter_.full_batch(pipeline().operation(), pipeline().info().hop, input_ring_,
                              output_ring_);
}

std::pair<std::size_t, Seconds> StreamCore::wanted(StreamBuffers& buffers,
                                                   StreamBuffers::Input input) {
    const auto now = Clock::now();
    input = until_change(buffers, input);
    timer_.observe(consumed_ + input.items, cutter_.ready(operation(), buffers, input) > 0, now);
    const Seconds left = timer_.left(now);
    const bool no_room = least_input() >= input_ring_; // for work() to report
    if (submitted_ > released_ || input.ended || left.count() <= 0 || change_is_due() || no_room) {
        return {1, left};
    }
    return {std::max(least_input(),
                     std::min(cutter_.input_for(operation(), full_batch()), input.enough)),
            left};
}

bool StreamCore::stays_awake(StreamBuffers& buffers, StreamBuffers::Input input) {
    input = options_.resident ? until_change(buffers, input) : input;
    return options_.resident && !input.ended && submitted_ == released_ &&
           cutter_.ready(operation(), buffers, input) == 0 &&
           Clock::now() - last_batch_ < backend::resident_idle_limit;
}

void StreamCore::submit_ready(StreamBuffers& buffers, std::span<const void* const> in,
                              std::span<void* const> out) {
    if (pipeline().full()) {
        return;
    }
    const StreamCutter::Source source{buffers, until_change(buffers, buffers.input()), in};
    if (source.input.ended && submitted_ == 0) {
        if (auto whole = cutter_.plan_short_stream(operation(), source.input.items)) {
            short_stream_ = {
                whole, std::make_shared<Pipeline>(whole, nullptr, nullptr, options_, monitor_)};
        }
    }
    const std::size_t space = buffers.space();
    while (!pipeline().full()) {
        const auto now = Clock::now();
        const std::size_t waiting = cutter_.ready(operation(), buffers, source.input);
        timer_.observe(consumed_ + source.input.items, waiting > 0, now);
        const std::size_t full = full_batch();
        const std::size_t items = std::min(waiting, full);
        const std::size_t ahead = submitted_ - released_;
        const std::size_t room = space - std::min(space, ahead);
        // While the device is busy, a batch that is not full may as well grow.
        const bool waited =
            timer_.left(now).count() <= 0 || source.input.items >= source.input.enough;
        const bool due =
            items == full || source.input.ended || (waited && pipeline().in_flight() == 0);
        if (items == 0 || !due || room == 0 || (room < items && ahead > 0)) {
            return;
        }
        if (auto adapted = has_change_ ? nullptr : cutter_.adapt(operation(), source)) {
            const std::lock_guard setting(setter_mutex_);
            if (!has_change_) {
                schedule(prepare_change(std::move(adapted)), std::nullopt);
            }
        }
        // A change waits for the batches before it to drain, so none may follow them.
        if (change_is_due()) {
            if (ahead > 0) {
                return;
            }
            apply_change();
            continue;
        }
        batch_out_.clear();
        for (void* ring : out) {
            batch_out_.push_back(static_cast<std::byte*>(ring) +
                                 ahead * cutter_.layout().output_item_bytes);
        }
        backend::Batch& batch = pipeline().next();
        const StreamCutter::Cut cut =
            cutter_.cut(operation(), source, std::min(items, room), batch_out_, batch);
        batch.locked = locked_;
        batch_starts_.push_back(std::exchange(submitted_, submitted_ + cut.outputs));
        last_batch_ = now;
        timer_.submitted();
        pipeline().submit(cut.samples);
    }
}

/// Notes the batches that have finished, and what the pipeline has to tell.
void StreamCore::collect() {
    const std::uint64_t oldest = pipeline().submitted() - batch_starts_.size();
    while (const backend::Batch* batch = pipeline().poll()) {
        cutter_.take(operation(), *batch, *monitor_);
    }
    for (const auto& [fault, batch] : pipeline().take_events()) {
        events_.emplace_back(
            batch_starts_[batch - oldest],
            Event{fault ? Event::Kind::fault : Event::Kind::recovered, 0, fault.value_or(Fault())});
    }
    batch_starts_.erase(batch_starts_.begin(),
                        batch_starts_.end() - static_cast<std::ptrdiff_t>(pipeline().in_flight()));
}

StreamCore::Released StreamCore::work(StreamBuffers& buffers, std::span<const void* const> in,
                                      std::span<void* const> out, std::size_t most) {
    if (submitted_ == released_ && change_is_due()) {
        apply_change();
    }
    if (const std::size_t needed = least_input(); needed >= input_ring_) {
        throw InputTooSmall(fmt::format(
            "the input buffer holds {} items, but {} are needed at once", input_ring_ - 1, needed));
    }
    std::uint64_t finished = 0;
    for (;; pipeline().wait()) {
        submit_ready(buffers, in, out);
        collect();
        finished = batch_starts_.empty() ? submitted_ : batch_starts_.front();
        if (finished > released_ || batch_starts_.empty()) {
            break;
        }
    }

    Released released;
    released.produced = std::min<std::uint64_t>(finished - released_, most);
    released.consumed = cutter_.release(operation(), released.produced, in);
    std::erase_if(events_, [&](auto& entry) {
        const std::uint64_t item = std::max(entry.first, released_) - released_;
        if (item < released.produced) {
            entry.second.item = item;
            released.events.push_back(std::move(entry.second));
        }
        return item < released.produced;
    });
    consumed_ += released.consumed;
    released_ += released.produced;
    return released;
}

} // namespace pulsecomp
