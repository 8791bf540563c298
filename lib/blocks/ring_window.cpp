#include "blocks/ring_window.h"

#include "blocks/ring_gate.h"
#include "blocks/standstill_watch.h"

#include <gnuradio/block_detail.h>

#include <algorithm>
#include <utility>

namespace gr::pulsecomp {

RingWindow::RingWindow(gr::block& block, OnDeadlock on_deadlock)
    : block_(block), on_deadlock_(std::move(on_deadlock)) {}

RingWindow::~RingWindow() {
    stop();
    leave_gates();
}

void RingWindow::enlarge_outputs(std::size_t ports, std::size_t item_bytes, std::size_t bytes) {
    own_ring_items_ = static_cast<long>(std::max(bytes / item_bytes, 4UZ));
    for (std::size_t port = 0; port < ports; ++port) {
        block_.set_min_output_buffer(static_cast<int>(port), own_ring_items_);
    }
}

void RingWindow::start() {
    stop();
    leave_gates();
    const gr::block_detail_sptr detail = block_.detail();
    // A custom buffer moves its items about according to its readers, so it gets no gate.
    const auto is_ring = [](const gr::buffer_sptr& buffer) {
        return buffer->get_mapping_type() == gr::buffer_mapping_type::double_mapped;
    };
    for (int port = 0; port < detail->ninputs(); ++port) {
        if (const auto input = detail->input(port); input && is_ring(input->buffer())) {
            inputs_.push_back(&RingGate::join_as_reader(this, input, input_need_));
        }
    }
    for (int port = 0; port < detail->noutputs(); ++port) {
        if (const auto ring = detail->output(port); is_ring(ring)) {
            outputs_.push_back(
                &RingGate::join_as_writer(this, ring, output_need_, own_ring_items_));
        }
    }
    watch_ = StandstillWatch::shared();
    watch_->add(*this);
}

/// The gates stay, or a slow source would go on to fill the whole ring before it ended too.
void RingWindow::stop() {
    if (const auto watch = std::exchange(watch_, nullptr)) {
        watch->remove(*this);
    }
}

void RingWindow::leave_gates() {
    RingGate::leave_all(this);
    inputs_.clear();
    outputs_.clear();
}

void RingWindow::need(std::size_t input_items, std::size_t output_items) {
    if (input_need_.exchange(input_items) != input_items) {
        for (RingGate* gate : inputs_) {
            gate->set_reader_need(this, input_items);
        }
    }
    if (std::exchange(output_need_, output_items) != output_items) {
        for (RingGate* gate : outputs_) {
            gate->set_writer_need(output_items);
        }
    }
}

std::size_t RingWindow::worth_waiting_for() const {
    std::size_t items = SIZE_MAX;
    for (const RingGate* gate : inputs_) {
        items = std::min(items, gate->hurried() ? 1 : input_need_ + gate->window() / 2);
    }
    return items;
}

std::size_t RingWindow::worth_writing() const {
    std::size_t items = SIZE_MAX;
    for (const RingGate* gate : outputs_) {
        items = std::min(items, gate->window() / 4);
    }
    return items;
}

bool RingWindow::outputs_drained() const {
    return std::ranges::all_of(outputs_, &RingGate::drained);
}

} // namespace gr::pulsecomp
