#pragma once

#include <gnuradio/block.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

#include <vector>

/// The stream connections of a flowgraph, as its blocks can see them. They hold still for as long
/// as any one of its blocks is between start() and stop().
namespace gr::pulsecomp::graph {

using Blocks = std::vector<gr::block*>;

std::vector<gr::buffer_reader*> inputs_of(const gr::block& block);
std::vector<gr::buffer*> outputs_of(const gr::block& block);
/// The readers that belong to blocks, which leaves out a RingGate.
std::vector<gr::buffer_reader*> readers_of(gr::buffer& ring);

/// Each of these lists `block` itself first, and then the others from near to far.
Blocks upstream_of(gr::block& block);
Blocks downstream_of(gr::block& block);
Blocks connected_to(gr::block& block);

/// Whether two of a ring's readers lead to the same block.
bool branches_meet(gr::buffer& ring);

/// The items that a block must have on an input for its smallest output, as far as its history,
/// output multiple and relative rate tell.
std::size_t declared_need(const gr::block& block);
/// The least room for which the scheduler calls a block.
std::size_t least_room(const gr::block& block);

} // namespace gr::pulsecomp::graph
