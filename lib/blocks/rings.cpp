#include "blocks/rings.h"

#include "device/fftw.h"
#include "device/spin.h"
#include "device/stage.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/fft/fft.h>

#include <cmath>
#include <set>

namespace gr::pulsecomp {
namespace {

namespace backend = ::pulsecomp::backend;

// Stock FFT blocks plan, and load wisdom, under this mutex.
const bool fftw_planner_is_shared = [] {
    backend::share_fftw_planner([] { gr::fft::planner::mutex().lock(); },
                                [] { gr::fft::planner::mutex().unlock(); });
    return true;
}();

Rings::Input fill_of(gr::buffer_reader& port) {
    const gr::thread::scoped_lock lock(*port.mutex());
    return {static_cast<std::size_t>(port.items_available()), port.done()};
}

} // namespace

Rings::Rings(gr::block& block, std::size_t items)
    : block_(block), multiple_(static_cast<int>(backend::ceil_div(items, 2))) {
    block_.set_output_multiple(multiple_);
}

void Rings::honour_cap() {
    const long cap = block_.max_output_buffer(0);
    block_.set_output_multiple(cap > 0 ? static_cast<int>(std::clamp<long>(cap / 2, 1, multiple_))
                                       : multiple_);
}

bool Rings::start(std::optional<int> card) {
    block_.set_output_multiple(1);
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

void Rings::stop() {
    locks_.clear();
    read_at_stop_ = block_.detail() ? block_.nitems_read(0) : 0;
    block_.set_output_multiple(multiple_);
}

Rings::Input Rings::input() const {
    const gr::block_detail_sptr detail = block_.detail();
    Input least{SIZE_MAX, false};
    for (int port = 0; port < detail->ninputs(); ++port) {
        const Input fill = fill_of(*detail->input(port));
        if (fill.items < least.items || (fill.items == least.items && fill.ended)) {
            least = fill;
        }
    }
    return least;
}

std::size_t Rings::space() const {
    const gr::block_detail_sptr detail = block_.detail();
    std::size_t least = SIZE_MAX;
    for (int port = 0; port < detail->noutputs(); ++port) {
        const gr::buffer_sptr ring = detail->output(port);
        const gr::thread::scoped_lock lock(*ring->mutex());
        least = std::min<std::size_t>(least, ring->space_available());
    }
    return least;
}

void Rings::require(gr_vector_int& required, std::size_t items, double seconds) const {
    // Asking an ended port for more than it holds would end the block, and lose the tail.
    const gr::block_detail_sptr detail = block_.detail();
    for (int port = 0; port < detail->ninputs(); ++port) {
        if (const Input fill = fill_of(*detail->input(port)); fill.ended) {
            items = std::min(items, std::max<std::size_t>(fill.items, 1));
        }
    }
    std::ranges::fill(required, static_cast<int>(items));
    block_.set_blkd_input_timer_value(static_cast<unsigned>(std::clamp(seconds * 1e3, 1.0, 250.0)));
}

void Rings::watch(gr_vector_int& required, std::size_t items) const {
    const gr::buffer_reader_sptr port = block_.detail()->input(0);
    backend::spin_until([&] {
        const gr::thread::scoped_lock lock(*port->mutex(), boost::try_to_lock);
        return lock && static_cast<std::size_t>(port->items_available()) > items;
    });
    std::ranges::fill(required, 0);
}

std::string Rings::choked_fork(std::size_t items) const {
    std::vector<gr::block_detail_sptr> unvisited{block_.detail()};
    std::set<gr::buffer*> seen;
    while (!unvisited.empty()) {
        const gr::block_detail_sptr detail = std::move(unvisited.back());
        unvisited.pop_back();
        for (int port = 0; detail && port < detail->ninputs(); ++port) {
            const gr::buffer_sptr ring = detail->input(port)->buffer();
            if (!seen.insert(ring.get()).second) {
                continue;
            }
            const gr::thread::scoped_lock lock(*ring->mutex());
            const auto room = static_cast<std::size_t>(ring->space_available());
            if (ring->nreaders() > 1 && ring->bufsize() <= 2 * items &&
                2 * room < ring->bufsize()) {
                return ring->link()->alias();
            }
            unvisited.push_back(ring->link()->detail());
        }
    }
    return "";
}

} // namespace gr::pulsecomp
