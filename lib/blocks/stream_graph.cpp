#include "blocks/stream_graph.h"

#include <gnuradio/block_detail.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace gr::pulsecomp::graph {
namespace {

Blocks reachable_from(gr::block& first, bool upstream, bool downstream) {
    Blocks found{&first};
    std::set seen{&first};
    const auto visit = [&](const gr::block_sptr& block) {
        if (seen.insert(block.get()).second) {
            found.push_back(block.get());
        }
    };
    for (std::size_t next = 0; next < found.size();) {
        const gr::block& block = *found[next++];
        if (upstream) {
            for (const gr::buffer_reader* input : inputs_of(block)) {
                visit(input->buffer()->link());
            }
        }
        if (downstream) {
            for (gr::buffer* ring : outputs_of(block)) {
                for (const gr::buffer_reader* reader : readers_of(*ring)) {
                    visit(reader->link());
                }
            }
        }
    }
    return found;
}

} // namespace

std::vector<gr::buffer_reader*> inputs_of(const gr::block& block) {
    const gr::block_detail_sptr detail = block.detail();
    std::vector<gr::buffer_reader*> inputs;
    for (int port = 0; port < detail->ninputs(); ++port) {
        // A port that was disconnected under lock() has no reader.
        if (const gr::buffer_reader_sptr input = detail->input(port)) {
            inputs.push_back(input.get());
        }
    }
    return inputs;
}

std::vector<gr::buffer*> outputs_of(const gr::block& block) {
    const gr::block_detail_sptr detail = block.detail();
    std::vector<gr::buffer*> outputs(detail->noutputs());
    for (unsigned port = 0; port < outputs.size(); ++port) {
        outputs[port] = detail->output(port).get();
    }
    return outputs;
}

std::vector<gr::buffer_reader*> readers_of(gr::buffer& ring) {
    std::vector<gr::buffer_reader*> readers;
    for (std::size_t n = 0; n < ring.nreaders(); ++n) {
        if (ring.reader(n)->link() != ring.link()) {
            readers.push_back(ring.reader(n));
        }
    }
    return readers;
}

Blocks upstream_of(gr::block& block) {
    return reachable_from(block, true, false);
}

Blocks downstream_of(gr::block& block) {
    return reachable_from(block, false, true);
}

Blocks connected_to(gr::block& block) {
    return reachable_from(block, true, true);
}

bool branches_meet(gr::buffer& ring) {
    std::set<gr::block*> seen;
    return std::ranges::any_of(readers_of(ring), [&](const gr::buffer_reader* reader) {
        return std::ranges::any_of(downstream_of(*reader->link()),
                                   [&](gr::block* block) { return !seen.insert(block).second; });
    });
}

std::size_t declared_need(const gr::block& block) {
    const double items = std::ceil(block.output_multiple() / block.relative_rate());
    return static_cast<std::size_t>(std::clamp(items, 1.0, 1e9)) + block.history() - 1;
}

std::size_t least_room(const gr::block& block) {
    const auto multiple = static_cast<std::size_t>(block.output_multiple());
    const auto least = static_cast<std::size_t>(std::max(block.min_noutput_items(), 1));
    return (least + multiple - 1) / multiple * multiple;
}

} // namespace gr::pulsecomp::graph
