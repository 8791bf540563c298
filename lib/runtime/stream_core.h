#pragma once

#include "runtime/batch_timer.h"
#include "runtime/pipeline.h"
#include "runtime/stream_cutter.h"

#include <deque>
#include <stdexcept>

namespace pulsecomp {

/// Runs an operation on a stream. It submits batches ahead from input that it has not consumed, and
/// consumes only what is finished, so a failed batch can always be redone.
/// prepare(), set_reference() and monitor() are for any thread; one thread at a time calls the
/// rest.
class StreamCore {
public:
    /// Something that happened at one output item, counted from the first that work() released.
    struct Event {
        enum class Kind { fault, recovered, new_reference };
        Kind kind;
        std::size_t item = 0;
        Fault fault = {};
        std::uint64_t changes = 0; ///< Of reference, so far.
    };

    struct Released {
        std::size_t consumed = 0;
        std::size_t produced = 0;
        std::vector<Event> events;
    };

    /// What work() throws if the input buffer can never hold what one output needs.
    struct InputTooSmall : std::runtime_error {
        using std::runtime_error::runtime_error;
    };

    /// `cutter` must outlive it. Under "auto", this settles the device for good.
    StreamCore(StreamCutter& cutter, backend::OperationPtr operation, Options options);

    Monitor& monitor() const { return *monitor_; }
    /// The card that the buffers should be page-locked for, if any.
    std::optional<int> card() const;

    /// Takes effect at the first pulse whose index is `first_pulse` or more, and no output mixes
    /// pulses from both sides of that. Without one, it takes effect at the next batch. It overrules
    /// the changes that were to come then or later. Throws, and keeps the old reference, if the new
    /// one does not fit.
    void set_reference(const Reference& reference,
                       std::optional<std::uint64_t> first_pulse = std::nullopt);
    /// Does the slow part of set_reference() ahead, for a reference that is to be set next.
    void prepare(const Filter& reference);

    /// Begins a stream in buffers of these sizes, in items. With `resume` it follows on the last.
    void start(std::size_t input_ring, std::size_t output_ring, bool locked, bool resume);
    /// Drops what is in flight. The buffers may go once this has returned.
    void stop() noexcept;

    /// The unconsumed items at which work() has something to do, and how soon to ask again.
    std::pair<std::size_t, Seconds> wanted(StreamBuffers& buffers, StreamBuffers::Input input);
    /// Whether it has nothing to do, but is resident and so should not sleep until it has.
    bool stays_awake(StreamBuffers& buffers, StreamBuffers::Input input);
    /// Input items that must be there at once for any output.
    std::size_t least_input() const { return cutter_.input_for(operation(), 1); }
    /// Output items that it pays to have room for.
    std::size_t full_batch() const;

    /// Submits what it can and waits for the oldest batch, then releases up to `most` outputs.
    /// `in` and `out` point at the first unconsumed and unreleased items.
    Released work(StreamBuffers& buffers, std::span<const void* const> in,
                  std::span<void* const> out, std::size_t most);

private:
    /// An operation, made ready to run.
    struct Tuning {
        backend::OperationPtr operation;
        std::shared_ptr<Pipeline> pipeline;
    };

    struct Change {
        Tuning tuning;
        std::function<void()> install; ///< Null if the pipeline has the coefficients already.
        std::uint64_t changes = 0;
        std::optional<std::uint64_t> first_pulse =
            std::nullopt; ///< Unset once the stream is there.
    };

    const Tuning& active() const { return short_stream_ ? *short_stream_ : tuning_; }
    const backend::Operation& operation() const { return *active().operation; }
    Pipeline& pipeline() const { return *active().pipeline; }

    Change prepare_change(backend::OperationPtr next);
    void schedule(Change change, std::optional<std::uint64_t> first_pulse);
    StreamBuffers::Input until_change(StreamBuffers& buffers, StreamBuffers::Input input);
    bool change_is_due();
    void apply_change();
    void submit_ready(StreamBuffers& buffers, std::span<const void* const> in,
                      std::span<void* const> out);
    void collect();

    StreamCutter& cutter_;
    Options options_;
    std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
    Tuning tuning_;
    /// Stands in for `tuning_` until the end of a stream that has a plan of its own.
    std::optional<Tuning> short_stream_;

    std::mutex setter_mutex_; ///< Held while a change is prepared, which may take long.
    Tuning latest_;
    std::deque<std::pair<Filter, Change>> prepared_; ///< Ahead of set_reference(), in order.
    std::uint64_t changes_ = 0;
    std::mutex change_mutex_;
    std::deque<Change> scheduled_; ///< In the order of their first pulses.
    std::atomic<bool> has_change_{false};
    std::uint64_t applied_changes_ = 0;

    std::size_t input_ring_ = 0;
    std::size_t output_ring_ = 0;
    bool locked_ = false;
    std::uint64_t consumed_ = 0; ///< Input items since the stream began.
    // Output items since the stream began.
    std::uint64_t released_ = 0;
    std::uint64_t submitted_ = 0;
    std::deque<std::uint64_t> batch_starts_; ///< Of those in flight.
    std::vector<std::pair<std::uint64_t, Event>> events_;
    std::vector<void*> batch_out_;
    BatchTimer timer_;
    Clock::time_point last_batch_;
};

} // namespace pulsecomp
