#pragma once

#include <gnuradio/block.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace gr::pulsecomp {

class RingGate;
class StandstillWatch;

/// Makes the rings around a block act as small as the stream is slow, and keeps its flowgraph from
/// hanging. Each ring then holds what its readers need and about 50 ms of signal more. The
/// scheduler simply finds less room there, so forecast() and work() stay as they would be.
///
///     class my_block : public gr::block {
///         my_block() : ..., window_(*this, [this](const std::string& why) { fail(why); }) {
///             window_.enlarge_outputs(ports, item_bytes); // in place of set_min_output_buffer()
///         }
///         bool start() override { window_.start(); return true; }
///         bool stop() override { window_.stop(); return true; }
///         void forecast(int, gr_vector_int& required) override {
///             window_.need(items); // only a block that waits for more than one item
///             ...
///         }
///         RingWindow window_; // after all that the callback uses
///     };
///
/// The block's own thread makes every call after enlarge_outputs().
class RingWindow {
public:
    using OnDeadlock = std::function<void(const std::string& why)>;

    /// A ring this large keeps the scheduler's overhead small, and still fits in cache.
    static constexpr std::size_t fast_ring_bytes = 2UZ << 20;

    /// Where branches that meet again would wait for each other for ever, the flowgraph is ended.
    /// Just before that, another thread calls `on_deadlock` with a message that names the fork and
    /// the cure, which the block should log and keep as its error. Do not call start() or stop()
    /// while holding a mutex that `on_deadlock` takes.
    explicit RingWindow(gr::block& block, OnDeadlock on_deadlock = {});
    ~RingWindow();
    RingWindow(const RingWindow&) = delete;
    RingWindow& operator=(const RingWindow&) = delete;

    /// Asks for output rings of `bytes`, and of four items at least. Any other min_output_buffer
    /// counts as the user's, who then gets all of that ring at any rate.
    void enlarge_outputs(std::size_t ports, std::size_t item_bytes,
                         std::size_t bytes = fast_ring_bytes);

    void start();
    void stop();

    /// The items that the block must have at once on each input, and must have room for on each
    /// output. Both begin as 1. It is cheap to repeat.
    void need(std::size_t input_items, std::size_t output_items = 1);

    /// A block that gathers input into batches should not wait for more items than this, which may
    /// be all that their writer is allowed.
    std::size_t worth_waiting_for() const;
    /// The output items that it pays to wait for room for.
    std::size_t worth_writing() const;
    /// Whether the blocks downstream have used all that they can of the output so far.
    bool outputs_drained() const;

private:
    friend class StandstillWatch;

    void leave_gates();

    gr::block& block_;
    OnDeadlock on_deadlock_;
    long own_ring_items_ = 0;
    std::atomic<std::size_t> input_need_ = 1;
    std::size_t output_need_ = 1;
    std::vector<RingGate*> inputs_;
    std::vector<RingGate*> outputs_;
    std::shared_ptr<StandstillWatch> watch_; ///< Held from start() to stop().
};

} // namespace gr::pulsecomp
