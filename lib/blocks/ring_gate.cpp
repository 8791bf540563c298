#include "blocks/ring_gate.h"

#include "blocks/radio_stream.h"
#include "blocks/stream_graph.h"

#include <gnuradio/block_detail.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Seconds;

/// A block has a ring on each side, so it holds twice this.
constexpr Seconds window_duration{0.05};
/// A stream begins with a burst that fills the rings downstream. Since the window is only half of
/// what passes in this period, such a burst cannot feed on itself.
constexpr Seconds meter_period = 2 * window_duration;
/// No burst into stock rings is this long, so the stream is truly fast.
constexpr double long_burst_bytes = 2 << 20;
/// A window is smaller than this only if someone takes as long over a few items as over many.
constexpr double least_window_bytes = 512;
/// How much faster than its measured rate a writer may run, and still count as keeping time.
constexpr double pace_tolerance = 1.25;

/// About what a default ring offers its writer at one time, which is half of it. It has 64 KiB, but
/// more where items fit pages badly.
std::size_t stock_offer(std::size_t item_bytes) {
    constexpr std::size_t page = 4096;
    const std::size_t aligned = std::min(page / std::gcd(item_bytes, page) / 2, 16UZ);
    return std::max({(32UZ << 10) / item_bytes, aligned, 1UZ});
}

/// GNU Radio adds only readers of its own types to a ring, but lets a derived class see the list.
struct ReaderList : gr::buffer {
    static auto& of(gr::buffer& ring) { return ring.*&ReaderList::d_readers; }
};

struct GateTable {
    std::mutex mutex;
    std::map<gr::buffer*, std::unique_ptr<RingGate>> gates;
};

/// It is never destroyed, since a block may outlive any static object.
GateTable& gate_table() {
    static auto* const table = new GateTable;
    return *table;
}

} // namespace

double RingGate::RateMeter::update(std::int64_t count, Time now, double long_burst) {
    const bool moved = std::exchange(latest_, count) != count;
    // A period ends only as items pass, so that items which come in rare lumps are timed truly.
    if (!began_ || (moved && now - *began_ >= meter_period)) {
        last_rate_ =
            began_ ? static_cast<double>(count - first_) / Seconds(now - *began_).count() : 0;
        began_ = now;
        first_ = count;
    }
    const auto items = static_cast<double>(count - first_);
    const Seconds least = items > long_burst ? Seconds(1e-3) : meter_period;
    return std::max(last_rate_, items / std::max<Seconds>(now - *began_, least).count());
}

/// A reader must name a block, which the writer wakes. Naming the writer is safe for as long as the
/// ring is written.
RingGate::RingGate(const gr::buffer_sptr& ring)
    : gr::buffer_reader(ring, 0, ring->link()), writer_(*ring->link()) {
    d_abs_read_offset = UINT64_MAX; // The gate keeps no tag from being pruned.
    const gr::thread::scoped_lock lock(*mutex());
    ReaderList::of(*d_buffer).push_back(this);
}

/// The caller holds the table's mutex.
RingGate& RingGate::of(const gr::buffer_sptr& ring) {
    std::unique_ptr<RingGate>& gate = gate_table().gates[ring.get()];
    if (!gate) {
        gate = std::make_unique<RingGate>(ring);
    }
    return *gate;
}

RingGate& RingGate::join_as_reader(const void* member, const gr::buffer_reader_sptr& input,
                                   std::size_t need) {
    const std::lock_guard table_lock(gate_table().mutex);
    RingGate& gate = of(input->buffer());
    const gr::thread::scoped_lock lock(*gate.mutex());
    gate.readers_.push_back({member, input, need});
    gate.state_ = {};
    return gate;
}

RingGate& RingGate::join_as_writer(const void* member, const gr::buffer_sptr& ring,
                                   std::size_t need, long own_items) {
    const std::lock_guard table_lock(gate_table().mutex);
    RingGate& gate = of(ring);
    const gr::thread::scoped_lock lock(*gate.mutex());
    gate.writing_member_ = member;
    gate.writer_need_ = need;
    gate.own_items_ = own_items;
    gate.state_ = {};
    return gate;
}

/// A writer goes through its ring's readers without a lock, so a gate may go only while that writer
/// is still. It is so if the member is still connected. If not, the member was taken out under
/// lock(), and the gate stays, wide open, until nothing else holds the ring.
void RingGate::leave_all(const void* member) {
    const std::lock_guard table_lock(gate_table().mutex);
    std::erase_if(gate_table().gates, [&](const auto& entry) {
        RingGate& gate = *entry.second;
        const gr::thread::scoped_lock lock(*gate.mutex());
        bool connected = gate.writing_member_ == member;
        if (connected) {
            gate.writing_member_ = nullptr;
        }
        std::erase_if(gate.readers_, [&](const Reader& reader) {
            connected |= reader.member == member && !reader.input.expired();
            return reader.member == member;
        });
        return gate.writing_member_ == nullptr && gate.readers_.empty() &&
               (connected || gate.d_buffer.use_count() == 1);
    });
}

std::unique_lock<std::mutex> RingGate::hold_all() {
    return std::unique_lock(gate_table().mutex);
}

void RingGate::set_reader_need(const void* member, std::size_t items) {
    gr::thread::scoped_lock lock(*mutex());
    for (Reader& reader : readers_) {
        reader.need = reader.member == member ? items : reader.need;
    }
    if (const gr::block_sptr writer = d_link.lock(); writer && state_.refusing) {
        lock.unlock();
        writer->detail()->d_tpb.notify_msg();
    }
}

void RingGate::set_writer_need(std::size_t items) {
    const gr::thread::scoped_lock lock(*mutex());
    writer_need_ = items;
}

bool RingGate::drained() {
    const gr::thread::scoped_lock lock(*mutex());
    return unread() < readers_need();
}

bool RingGate::widen() {
    const gr::thread::scoped_lock lock(*mutex());
    if (state_.refusing) {
        state_.widening += std::max(unread(), 2 * stock_offer(get_sizeof_item()));
    }
    return std::exchange(state_.refusing, false);
}

bool RingGate::in_use() const {
    return writing_member_ != nullptr ||
           std::ranges::any_of(readers_, [](const Reader& each) { return !each.input.expired(); });
}

const RingGate::Wiring& RingGate::wiring() const {
    if (state_.wiring) {
        return *state_.wiring;
    }
    Wiring& found = state_.wiring.emplace(graph::readers_of(*d_buffer));
    for (const gr::buffer_reader* reader : found.readers) {
        if (std::ranges::none_of(readers_, [&](const Reader& member) {
                return member.input.lock().get() == reader;
            })) {
            found.others_need = std::max(found.others_need, graph::declared_need(*reader->link()));
        }
    }
    for (std::size_t port = 0; const gr::buffer* ring : graph::outputs_of(writer_)) {
        if (const long items = writer_.min_output_buffer(port++);
            ring == d_buffer.get() && items > 0 && items != own_items_) {
            found.users_items = static_cast<std::size_t>(items);
        }
    }
    found.branches_meet = graph::branches_meet(*d_buffer);
    found.from_radio =
        writer_.detail()->source_p() &&
        std::ranges::any_of(std::array{"uhd", "soapy", "iio", "audio"},
                            [&](const char* component) { return is_from(writer_, component); });
    return found;
}

std::size_t RingGate::readers_need() const {
    std::size_t items = wiring().others_need;
    for (const Reader& reader : readers_) {
        items = std::max(items, reader.input.expired() ? 1 : reader.need);
    }
    return items;
}

/// Of branches that meet again, one must lag by all that the other holds, so only the one that is
/// ahead counts. Otherwise it is the one behind.
std::size_t RingGate::unread() const {
    const bool least = wiring().branches_meet;
    std::size_t items = least ? SIZE_MAX : 0;
    for (const gr::buffer_reader* reader : wiring().readers) {
        const auto own = static_cast<std::size_t>(reader->items_available());
        items = least ? std::min(items, own) : std::max(items, own);
    }
    return items;
}

bool RingGate::is_greedy(Time now) const {
    return state_.took_all && now - *state_.took_all < Seconds(1);
}

/// Only a greedy writer gets less than a stock ring would offer. If that slows the
/// stream to a trickle, some block's calls take long whatever their size, and it gets more again.
std::size_t RingGate::least_window(Time now) const {
    const std::size_t item_bytes = d_buffer->get_sizeof_item();
    const double least = least_window_bytes / static_cast<double>(item_bytes);
    if (!is_greedy(now) || (state_.trickled && now - *state_.trickled < Seconds(10))) {
        return stock_offer(item_bytes);
    }
    if (const double rate = state_.reading.last_rate();
        rate > 0 && rate * window_duration.count() < least) {
        state_.trickled = now;
    }
    return static_cast<std::size_t>(std::ceil(least));
}

std::size_t RingGate::room() const {
    const Time now = ::pulsecomp::Clock::now();
    const auto written = static_cast<std::int64_t>(d_buffer->nitems_written());
    if (const std::int64_t items = written - std::exchange(state_.written, written); items > 0) {
        hurried_ = false;
        if (std::cmp_greater_equal(items, state_.offered)) {
            state_.took_all = now;
        }
    }
    const std::size_t held = unread();
    const std::int64_t read = written - static_cast<std::int64_t>(held);
    const double read_rate = state_.reading.update(
        read, now, long_burst_bytes / static_cast<double>(d_buffer->get_sizeof_item()));
    const double rate = std::max(read_rate, state_.writing.update(written, now, HUGE_VAL));
    const auto window_at = [&](double items_a_second) {
        return std::max({static_cast<std::size_t>(items_a_second * window_duration.count()),
                         least_window(now), writer_need_, graph::least_room(writer_),
                         wiring().users_items});
    };
    const std::size_t window = window_ = window_at(read_rate);
    const std::size_t needed = readers_need() + state_.widening;

    if (held <= needed + window / 2) {
        state_.in_step = {now, read, rate};
    }
    const std::size_t capacity = d_buffer->bufsize() - 1;
    // A radio's pace cannot be measured in its first moments, and need not be.
    std::size_t most = wiring().from_radio ? capacity : needed + window;
    if (const auto& since = state_.in_step) {
        const double due = pace_tolerance * since->rate * Seconds(now - since->time).count();
        most +=
            static_cast<std::size_t>(std::max(due - static_cast<double>(read - since->read), 0.0));
    }
    const std::size_t free = std::min(most, capacity) - std::min({held, most, capacity});
    // A writer that has used up its room is ahead of time. It waits until there is a useful amount.
    const bool ahead = free < std::max(std::min(window, capacity) / 4, graph::least_room(writer_));
    if (ahead && (most < capacity || free < graph::least_room(writer_))) {
        state_.in_step.reset();
    }
    state_.refusing = ahead && most < capacity;
    // A writer that gives only what it has may wait for that, while the readers make more room.
    const std::size_t usable = is_greedy(now) ? free : capacity - std::min(held, capacity);
    // A pipe's reader or a Throttle holds back all that it is offered until it has the last of it.
    return state_.offered = state_.refusing ? 0 : std::min(usable, window_at(rate));
}

int RingGate::items_available() const {
    if (!in_use()) {
        return 0;
    }
    // With no room on a ring whose reader has ended, the writer ends too.
    return max_possible_items_available() - (done() ? 0 : static_cast<int>(room()));
}

} // namespace gr::pulsecomp
