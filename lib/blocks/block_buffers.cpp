#include "blocks/block_buffers.h"

#include "blocks/stream_graph.h"
#include "device/fftw.h"
#include "device/spin.h"
#include "device/stage.h"

#include <fmt/core.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/fft/fft.h>

#include <cmath>
#include <ranges>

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

BlockBuffers::BlockBuffers(gr::block& block, const ::pulsecomp::StreamLayout& layout,
                           RingWindow::OnDeadlock on_deadlock)
    : block_(block), layout_(layout), window_(block, std::move(on_deadlock)) {
    ask_for_rings();
}

/// The scheduler makes each output ring twice the output multiple, and each input ring that
/// divided by the relative rate.
void BlockBuffers::ask_for_rings(std::size_t most_outputs) {
    const std::size_t half = ::pulsecomp::ceil_div(layout_.output_ring, 2);
    block_.set_output_multiple(
        static_cast<int>(std::clamp<std::size_t>(most_outputs / 2, 1, half)));
    block_.set_relative_rate(layout_.output_ring, layout_.input_ring);
    asked_input_ = block_.output_multiple() * layout_.input_ring / layout_.output_ring * 2;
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
    costly_batch_ = 0;
    window_.start();
    return locked;
}

void BlockBuffers::stop() {
    window_.stop();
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
    least.enough = window_.worth_waiting_for();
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

void BlockBuffers::need(std::size_t least_input) {
    // Even the slowest stream, of 8,000 cf32 samples a second, brings this within max_latency.
    const double patient_bytes = layout_.max_latency.count() * 8000 * sizeof(gr_complex);
    const double inputs_per_output =
        static_cast<double>(layout_.input_ring) / static_cast<double>(layout_.output_ring);
    const double inputs =
        std::clamp(patient_bytes / static_cast<double>(layout_.input_item_bytes[0]),
                   static_cast<double>(costly_batch_) * inputs_per_output,
                   static_cast<double>(layout_.input_ring + 1));
    window_.need(least_input + static_cast<std::size_t>(inputs),
                 1 + static_cast<std::size_t>(inputs / inputs_per_output));
}

/// With a long reference, a small batch costs as much as a large one. The window follows the rate,
/// which would follow the batch, so the stream would stay slow for no other reason.
void BlockBuffers::worked(std::size_t produced, std::size_t least_input,
                          ::pulsecomp::Seconds took) {
    if (produced > 0) {
        const bool holds_stream_up =
            took > std::chrono::milliseconds(5) && window_.outputs_drained();
        const std::size_t efficient = least_input * layout_.output_ring / layout_.input_ring;
        const std::size_t larger = std::max({2 * costly_batch_, 2 * produced, efficient});
        costly_batch_ = holds_stream_up ? std::min(larger, layout_.output_ring) : costly_batch_ / 2;
    }
}

std::string BlockBuffers::why_input_is_small() const {
    for (const gr::buffer_reader* input : graph::inputs_of(block_)) {
        if (const gr::buffer_sptr ring = input->buffer(); ring->bufsize() < asked_input_) {
            return fmt::format(
                "this block was connected under lock(), and GNU Radio does not "
                "enlarge the buffer of {0} then. Connect it between wait() and "
                "start() instead, or give {0} a min_output_buffer (Minoutbuf) of {1} "
                "before the flowgraph first starts",
                ring->link()->alias(), layout_.input_ring);
        }
    }
    return "raise or remove this block's max_output_buffer (Maxoutbuf)";
}

} // namespace gr::pulsecomp
