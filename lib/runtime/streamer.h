#pragma once

#include "ops/compress/history.h"
#include "ops/compress/stream.h"
#include "runtime/batch_timer.h"

#include <atomic>
#include <deque>

namespace pulsecomp {

/// The streaming core of the compression blocks. It submits batches ahead from input that it has
/// not consumed, and consumes only what is finished, so a failed batch can always be redone.
/// set_reference() and monitor() are for any thread; one thread at a time calls the rest.
class Streamer {
public:
    struct Input {
        std::size_t items = 0; ///< Unconsumed, in every channel.
        bool ended = false;    ///< No more will come.
    };

    /// The rings around the core. Offsets count from the first unconsumed input item.
    class Rings {
    public:
        virtual ~Rings() = default;
        virtual Input input() = 0;
        /// Output items that can be written, from the first that has not been released.
        virtual std::size_t space() = 0;
        /// Gives the pulses from `offset` on their turns in a cycle. Offsets only go forwards.
        virtual void number(std::size_t offset, std::size_t cycle,
                            std::span<std::uint32_t> turns) = 0;
    };

    /// Something that happened at one output item, counted from the first that work() released.
    struct Event {
        enum class Kind { fault, recovered, new_reference, short_sum };
        Kind kind;
        std::size_t item = 0;
        Fault fault;
        std::uint64_t number = 0; ///< Of the reference, or of the pulses in a short sum.
    };

    struct Released {
        std::size_t consumed = 0;
        std::size_t produced = 0;
        std::vector<Event> events;
    };

    Streamer(const Filter& reference, Options options,
             std::optional<std::size_t> samples_per_pulse);

    const StreamLayout& layout() const { return layout_; }
    const Options& options() const { return options_; }
    Monitor& monitor() const { return *monitor_; }
    /// The card that the rings should be page-locked for, if any.
    std::optional<int> card() const;

    /// Takes effect at the next batch. Throws, and keeps the old reference, if it does not fit.
    void set_reference(const Filter& reference);

    /// Begins a stream in rings of these sizes, in items. With `resume` it follows on the last.
    void start(std::size_t in_ring, std::size_t out_ring, bool locked, bool resume);
    /// Drops what is in flight. The rings may go once this has returned.
    void stop() noexcept;

    /// The unconsumed items at which work() has something to do, and how soon to ask again.
    std::pair<std::size_t, backend::Seconds> wanted(Input input);
    /// Whether it has nothing to do, but is resident and so should not sleep until it has.
    bool stays_awake(Input input) const;
    /// Input items that must be there at once for any output.
    std::size_t least_input() const { return active().look_ahead() + options_.presum; }
    /// Output items that it pays to have room for.
    std::size_t batch_items() const;

    /// Submits what it can and waits for the oldest batch, then releases up to `most` outputs.
    /// `in` and `out` point at the first unconsumed and unreleased items.
    Released work(Rings& rings, std::span<const void* const> in, std::span<void* const> out,
                  std::size_t most);

private:
    struct Change {
        StreamTuning tuning;
        std::function<void()> install; ///< Null if the pipeline has the taps already.
        std::uint64_t number = 0;
    };

    const StreamTuning& active() const { return brief_ ? *brief_ : tuning_; }
    std::size_t ready(Input input) const;
    std::size_t full_batch() const;
    bool change_is_due() const;
    void apply_change();
    void tune_for_brief_stream(std::size_t samples);
    void submit_ready(Rings& rings, std::span<const void* const> in, std::span<void* const> out);
    void submit(Rings& rings, Input input, std::size_t items, std::span<const void* const> in,
                std::span<void* const> out);
    void collect();
    Released release(std::span<const void* const> in, std::size_t most);

    Streamer(backend::Taps taps, Options& options, std::optional<std::size_t> samples_per_pulse);

    Options options_;
    StreamLayout layout_;
    std::shared_ptr<Monitor> monitor_ = std::make_shared<Monitor>();
    StreamTuning tuning_;
    std::optional<StreamTuning> brief_;

    std::mutex setter_mutex_; ///< Held while a change is prepared, which may take long.
    StreamTuning latest_;
    std::uint64_t changes_ = 0;
    std::mutex change_mutex_;
    std::optional<Change> change_;
    std::atomic<bool> has_change_{false};
    std::atomic<std::size_t> coming_lead_{0};

    std::size_t in_ring_ = 0;
    std::size_t out_ring_ = 0;
    bool locked_ = false;
    // Input items since the stream began.
    std::uint64_t consumed_ = 0;
    std::uint64_t finished_ = 0;
    std::uint64_t submitted_ = 0;
    std::deque<std::uint64_t> batch_starts_; ///< Of those in flight.
    std::vector<std::pair<std::uint64_t, Event>> events_;
    History history_;
    BatchTimer timer_;
    backend::Clock::time_point last_batch_;
};

} // namespace pulsecomp
