#pragma once

#include <gnuradio/block.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gr::pulsecomp {

/// A block's view of the scheduler's rings around it: their size, page locks and fill.
/// All but the constructor run on the block's own thread, between its start() and stop().
class Rings {
public:
    /// Makes the scheduler give the block output rings of `items`, and input rings of as many
    /// divided by its relative rate. Only a large output multiple does both, and it would drop a
    /// stream's tail, so it holds only while the block is not running.
    Rings(gr::block& block, std::size_t items);

    /// Lowers that size to any max_output_buffer that the user has set. Call it in
    /// check_topology().
    void honour_cap();

    /// Page-locks the rings for `card`, if one is given. Returns whether they all are locked.
    bool start(std::optional<int> card);
    /// No copy may still be writing to the rings.
    void stop();
    /// Whether the stream goes on from where it was stopped, with the same rings.
    bool resumed() const { return read_at_stop_ != 0 && block_.nitems_read(0) == read_at_stop_; }

    struct Input {
        std::size_t items = 0; ///< Unconsumed, on every port.
        bool ended = false;    ///< A port that holds no more than that has ended.
    };
    Input input() const;
    /// Items that can be written on every output, which is more than work() is told.
    std::size_t space() const;

    /// Answers forecast(): wake the block once every port has `items`, or else after `seconds`.
    void require(gr_vector_int& required, std::size_t items, double seconds) const;

    /// Answers forecast() without letting the thread sleep: spins briefly until the first port has
    /// more than `items`, and has work() called either way.
    void watch(gr_vector_int& required, std::size_t items) const;

    /// The name of a block upstream whose ring feeds several readers, is full, and is too small to
    /// let `items` through to us; or "". Should its branches meet again, they wait for each other.
    std::string choked_fork(std::size_t items) const;

    // The smallest of each side, in items.
    std::size_t input_size() const { return input_size_; }
    std::size_t output_size() const { return output_size_; }
    std::size_t bytes() const { return bytes_; }

private:
    gr::block& block_;
    int multiple_;
    std::size_t input_size_ = 0;
    std::size_t output_size_ = 0;
    std::size_t bytes_ = 0;
    std::uint64_t read_at_stop_ = 0;
    std::vector<std::shared_ptr<void>> locks_;
};

} // namespace gr::pulsecomp
