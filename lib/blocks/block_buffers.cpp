#include "blocks/block_buffers.h"

#include "device/fftw.h"
#include "device/spin.h"
#include "device/stage.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/fft/fft.h>

#include <cmath>
#include <ranges>
#include <set>

namespace gr::pulsecomp {
namespace {

namespace backend = ::pulsecomp::backend;
using ::pulsecomp::StreamBuffers;

// Stock FFT blocks plan, and load wisdom, under this mutex.
const bool fftw_planner_is_shared = [] {
    backend::share_fftw_planner([] { gr::fft::planner::mutex().lock(); },
                                [] { gr::fft::planner::mutex().unlock(); });
    return true;
}();

StreamBuffers::Input fill_of(gr::buffer_reader& port) {
    const gr::thread::scoped_lock lock(*port.mutex());
    return {static_cast<std::size_t>(port.items_available()), port.done()};
}

} // namespace

BlockBuffers::BlockBuffers(gr::block& block, const ::pulsecomp::StreamLayout& layout)
    : block_(block), layout_(layout) {
    ask_for_rings();
}

/// The scheduler makes each output ring twice the output multiple, and each input ring that
/// divided by the relative rate.
void BlockBuffers::ask_for_rings(std::size_t most_outputs) {
    const std::size_t half = ::pulsecomp::ceil_div(layout_.output_ring, 2);
    block_.set_output_multiple(
        static_cast<int>(std::clamp<std::size_t>(most_outputs / 2, 1, half)));
    block_.set_relative_rate(layout_.output_ring, layout_.input_ring);
}

void BlockBuffers::obey_max_output_buffer() {
    const long most = block_.max_output_buffer(0);
    ask_for_rings(most > 0 ? static_cast<std::size_t>(most) : SIZE_MAX);
}

bool BlockBuffers::start(std::optional<int> card) {
    // Either of the settings that sized the rings would make the scheduler drop a stream's tail.
    block_.set_output_multiple(1);
    block_.set_relative_rate(1, 1);
    input_size_ = output_size_ = SIZE_MAX;
    bytes_ = 0;
    bool locked = card.has_value();
    const auto take = [&](const gr::buffer_sptr& ring, std::size_t& smallest) {
        const std::size_t bytes = std::size_t{ring->bufsize()} * ring->get_sizeof_item();
        smallest = std::min<std::size_t>(smallest, ring->bufsize());
        bytes_ += bytes;
        locked =
            locked && ring->get_mapping_type() == gr::buffer_mapping_type::double_mapped &&
            locks_.emplace_back(backend::cuda::page_lock(ring->base(), 2 * bytes, ring, *card));
    };
    const gr::block_detail_sptr detail = block_.detail();
    for (int port = 0; port < detail->ninputs(); ++port) {
        take(detail->input(port)->buffer(), input_size_);
    }
    for (int port = 0; port < detail->noutputs(); ++port) {
        take(detail->output(port), output_size_);
    }
    return locked;
}

void BlockBuffers::stop() {
    locks_.clear();
    read_at_stop_ = block_.detail() ? block_.nitems_read(0) : 0;
    ask_for_rings();
}

StreamBuffers::Input BlockBuffers::input() const {
    const gr::block_detail_sptr detail = block_.detail();
    StreamBuffers::Input least{SIZE_MAX, false};
    for (int port = 0; port < detail->ninputs(); ++port) {
        const auto fill = fill_of(*detail->input(port));
        if (fill.items < least.items || (fill.items == least.items && fill.ended)) {
            least = fill;
        }
    }
    return least;
}

std::size_t BlockBuffers::space() const {
    const gr::block_detail_sptr detail = block_.detail();
    std::size_t least = SIZE_MAX;
    for (int port = 0; port < detail->noutputs(); ++port) {
        const gr::buffer_sptr ring = detail->output(port);
        const gr::thread::scoped_lock lock(*ring->mutex());
        least = std::min<std::size_t>(least, ring->space_available());
    }
    return least;
}

void BlockBuffers::wake_at(gr_vector_int& required, std::size_t items,
                           ::pulsecomp::Seconds patience) const {
    // Asking an ended port for more than it holds would end the block, and lose the tail.
    const gr::block_detail_sptr detail = block_.detail();
    for (int port = 0; port < detail->ninputs(); ++port) {
        if (const auto fill = fill_of(*detail->input(port)); fill.ended) {
            items = std::min(items, std::max<std::size_t>(fill.items, 1));
        }
    }
    std::ranges::fill(required, static_cast<int>(items));
    block_.set_blkd_input_timer_value(
        static_cast<unsigned>(std::clamp(patience.count() * 1e3, 1.0, 250.0)));
}

void BlockBuffers::stay_awake(gr_vector_int& required, std::size_t items) const {
    const gr::block_detail_sptr detail = block_.detail();
    backend::spin_until([&] {
        return std::ranges::all_of(std::views::iota(0, detail->ninputs()), [&](int port) {
            gr::buffer_reader& reader = *detail->input(port);
            const gr::thread::scoped_lock lock(*reader.mutex(), boost::try_to_lock);
            return lock && static_cast<std::size_t>(reader.items_available()) > items;
        });
    });
    std::ranges::fill(required, 0);
}

std::optional<BlockBuffers::Fork> BlockBuffers::full_fork_upstream(std::size_t items) const {
    constexpr std::size_t ample_bytes = std::size_t{8} << 20;
    std::vector<gr::block_detail_sptr> unvisited{block_.detail()};
    std::set<gr::buffer_reader*> seen;
    while (!unvisited.empty()) {
        const gr::block_detail_sptr detail = std::move(unvisited.back());
        unvisited.pop_back();
        for (int port = 0; detail && port < detail->ninputs(); ++port) {
            const gr::buffer_reader_sptr branch = detail->input(port);
            if (!seen.insert(branch.get()).second) {
                continue;
            }
            const gr::buffer_sptr ring = branch->buffer();
            // The ring may carry as samples what reaches us as pulses.
            const std::size_t item_bytes = ring->get_sizeof_item();
            const std::size_t needed =
                items * std::max<std::size_t>(layout_.input_item_bytes[0] / item_bytes, 1);
            const gr::thread::scoped_lock lock(*ring->mutex());
            const auto half = static_cast<int>(ring->bufsize() / 2);
            const bool held_by_another =
                ring->space_available() < half && branch->items_available() < half;
            if (held_by_another && ring->bufsize() <= 2 * needed) {
                return Fork{ring->link()->alias(), std::max(4 * needed, ample_bytes / item_bytes)};
            }
            unvisited.push_back(ring->link()->detail());
        }
    }
    return std::nullopt;
}

} // namespace gr::pulsecomp
