#pragma once

#include "blocks/ring_window.h"
#include "runtime/stream_cutter.h"

#include <gnuradio/block.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gr::pulsecomp {

/// A block's view of the scheduler's ring buffers around it: their size, window, page locks and
/// fill. The constructor and obey_max_output_buffer() run before the block starts. The rest run on
/// the block's own thread, from its start() to its stop().
class BlockBuffers {
public:
    /// Makes the scheduler give the block rings of the layout's sizes. `layout` must outlive this.
    BlockBuffers(gr::block& block, const ::pulsecomp::StreamLayout& layout,
                 RingWindow::OnDeadlock on_deadlock);

    /// Shrinks the rings on both sides to suit any max_output_buffer that the user has set. Call it
    /// in check_topology().
    void obey_max_output_buffer();

    /// Page-locks the rings for `card`, if one is given. Returns whether they all are locked.
    bool start(std::optional<int> card);
    /// No copy may still be writing to the rings.
    void stop();
    /// Whether the stream goes on from where it was stopped, with the same rings.
    bool resumed() const { return read_at_stop_ != 0 && block_.nitems_read(0) == read_at_stop_; }

    /// What the input with the fewest items holds.
    ::pulsecomp::StreamBuffers::Input input() const;
    /// Items that can be written on every output, which is more than work() is told.
    std::size_t space() const;

    /// Answers forecast(): wake the block once every input has `items`, or else after `patience`.
    void wake_at(gr_vector_int& required, std::size_t items, ::pulsecomp::Seconds patience) const;
    /// Answers forecast() without letting the thread sleep: spins briefly until every input has
    /// more than `items`, and has work() called either way.
    void stay_awake(gr_vector_int& required, std::size_t items) const;

    /// Keeps the windows open to `least_input` items, and to batches that are worth their cost.
    void need(std::size_t least_input);
    /// Tells how long a call took to produce so many items, which sizes those batches.
    void worked(std::size_t produced, std::size_t least_input, ::pulsecomp::Seconds took);
    /// The output items that it pays to wait for room for.
    std::size_t worth_writing() const { return window_.worth_writing(); }
    /// Says why the input rings are smaller than the layout's, and what the user can do about it.
    std::string why_input_is_small() const;

    // The smallest ring of each side, in items.
    std::size_t input_size() const { return input_size_; }
    std::size_t output_size() const { return output_size_; }
    /// The memory of all the rings.
    std::size_t bytes() const { return bytes_; }

private:
    void ask_for_rings(std::size_t most_outputs = SIZE_MAX);

    gr::block& block_;
    const ::pulsecomp::StreamLayout& layout_;
    RingWindow window_;
    std::size_t asked_input_ = 0;  ///< The size of input ring that the scheduler was asked for.
    std::size_t costly_batch_ = 0; ///< Outputs to allow beyond the window, while batches are slow.
    std::size_t input_size_ = 0;
    std::size_t output_size_ = 0;
    std::size_t bytes_ = 0;
    std::uint64_t read_at_stop_ = 0;
    std::vector<std::shared_ptr<void>> locks_;
};

} // namespace gr::pulsecomp
