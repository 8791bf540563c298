#pragma once

#include "runtime/stream_cutter.h"

#include <gnuradio/block.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gr::pulsecomp {

/// A block's view of the scheduler's ring buffers around it: their size, page locks and fill.
/// The constructor and obey_max_output_buffer() run before the block starts. The rest run on the
/// block's own thread, from its start() to its stop().
class BlockBuffers {
public:
    /// Makes the scheduler give the block rings of the layout's sizes. `layout` must outlive this.
    BlockBuffers(gr::block& block, const ::pulsecomp::StreamLayout& layout);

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

    /// A block whose ring feeds several branches.
    struct Fork {
        std::string name;
        std::size_t enough_items; ///< A size for that ring which would let the flowgraph run.
    };
    /// A fork upstream whose ring another branch keeps full, and which is too small to let `items`
    /// through to us. Should its branches meet again, they wait for each other for ever.
    std::optional<Fork> full_fork_upstream(std::size_t items) const;

    // The smallest ring of each side, in items.
    std::size_t input_size() const { return input_size_; }
    std::size_t output_size() const { return output_size_; }
    /// The memory of all the rings.
    std::size_t bytes() const { return bytes_; }

private:
    void ask_for_rings(std::size_t most_outputs = SIZE_MAX);

    gr::block& block_;
    const ::pulsecomp::StreamLayout& layout_;
    std::size_t input_size_ = 0;
    std::size_t output_size_ = 0;
    std::size_t bytes_ = 0;
    std::uint64_t read_at_stop_ = 0;
    std::vector<std::shared_ptr<void>> locks_;
};

} // namespace gr::pulsecomp
