#pragma once

#include "core/timing.h"

#include <gnuradio/block.h>
#include <gnuradio/buffer_reader.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

namespace gr::pulsecomp {

/// Limits the room that a ring's writer is offered. The scheduler takes that room from whichever
/// reader lags most, so the gate poses as one more reader and reports the lag that suits it.
///
/// The ring may hold what its readers need, and a *window* more: what they have lately read in
/// 50 ms. A writer that keeps its own time, as a radio does, may go on at its pace through a stall
/// of the readers until the whole ring is full.
///
/// Our blocks at both ends of a ring share its one gate, and each is a `member` there. The ring's
/// mutex guards the gate, and any thread may call it.
class RingGate final : public gr::buffer_reader {
public:
    /// Call these from start(), while no block of the flowgraph is at work. `own_items` is the
    /// min_output_buffer that the writer has set for itself.
    static RingGate& join_as_reader(const void* member, const gr::buffer_reader_sptr& input,
                                    std::size_t need);
    static RingGate& join_as_writer(const void* member, const gr::buffer_sptr& ring,
                                    std::size_t need, long own_items);
    /// Call it from start(), or once the member is in no running flowgraph.
    static void leave_all(const void* member);
    /// No ring gains or loses a gate while this lock is held.
    static std::unique_lock<std::mutex> hold_all();

    explicit RingGate(const gr::buffer_sptr& ring);

    void set_reader_need(const void* member, std::size_t items);
    void set_writer_need(std::size_t items);

    /// The window in items, when the writer last asked for room.
    std::size_t window() const { return window_; }
    /// Whether no reader has more than it needs.
    bool drained();

    /// Lets the ring hold twice as much from now on, if the gate is what stops its writer. Returns
    /// whether it was.
    bool widen();
    /// Tells the readers that no more will come until they have used what they have.
    void hurry() { hurried_ = true; }
    bool hurried() const { return hurried_; }

    /// The scheduler calls this with the ring's mutex held.
    int items_available() const override;

private:
    using Time = ::pulsecomp::Clock::time_point;

    /// Measures how fast a count of items rises.
    class RateMeter {
    public:
        /// Returns items a second. A burst that is shorter than the meter's period counts as spread
        /// over that period, unless it has more than `long_burst` items.
        double update(std::int64_t count, Time now, double long_burst);
        /// The rate over the latest whole period, or 0.
        double last_rate() const { return last_rate_; }

    private:
        std::optional<Time> began_;
        std::int64_t first_ = 0;
        std::int64_t latest_ = 0;
        double last_rate_ = 0;
    };

    struct Reader {
        const void* member;
        std::weak_ptr<gr::buffer_reader> input; ///< It expires when the block is disconnected.
        std::size_t need;
    };

    /// What stays the same from one start of the flowgraph to its stop.
    struct Wiring {
        std::vector<gr::buffer_reader*> readers;
        std::size_t others_need = 1; ///< Of the readers that are not members.
        std::size_t users_items = 0; ///< The min_output_buffer that the user has set.
        bool branches_meet = false;
        bool from_radio = false; ///< The writer is known to keep its own time.
    };

    /// The latest moment at which the readers were keeping up with the writer.
    struct InStep {
        Time time;
        std::int64_t read;
        double rate;
    };

    struct State {
        std::optional<Wiring> wiring;
        RateMeter reading;
        RateMeter writing;
        std::optional<InStep> in_step;
        std::int64_t written = 0;
        std::size_t offered = SIZE_MAX;
        std::optional<Time> took_all; ///< When the writer last filled all that it was offered.
        std::optional<Time> trickled; ///< When a small window last brought the stream near a halt.
        std::size_t widening = 0;
        bool refusing = false;
    };

    static RingGate& of(const gr::buffer_sptr& ring);
    bool in_use() const;
    const Wiring& wiring() const;
    std::size_t readers_need() const;
    std::size_t unread() const;
    /// Whether the writer has lately filled all the room that it was offered.
    bool is_greedy(Time now) const;
    std::size_t least_window(Time now) const;
    std::size_t room() const;

    gr::block& writer_;
    const void* writing_member_ = nullptr;
    std::size_t writer_need_ = 1;
    long own_items_ = 0;
    std::vector<Reader> readers_;

    // These change when the scheduler asks for room, which it does through a const method.
    mutable State state_;
    mutable std::atomic<std::size_t> window_ = 1;
    mutable std::atomic<bool> hurried_ = false;
};

} // namespace gr::pulsecomp
