#include "blocks/computing_block_impl.h"

#include "blocks/log.h"
#include "blocks/tags.h"

#include <fmt/core.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/io_signature.h>

namespace gr::pulsecomp {

using ::pulsecomp::Clock;
using ::pulsecomp::StreamCore;

computing_block_impl::computing_block_impl(const std::shared_ptr<::pulsecomp::StreamCutter>& cutter,
                                           ::pulsecomp::backend::OperationPtr operation,
                                           const ::pulsecomp::Options& options,
                                           PulseTagReader reader)
    : cutter_(cutter), core_(*cutter, std::move(operation), options),
      buffers_(*this, cutter->layout(),
               [this](const std::string& why) {
                   core_.monitor().set_error(why);
                   reporter_.advise("starved", why);
               }),
      reporter_(*this, *d_logger), reader_(std::move(reader)),
      reference_port_(*this, reporter_, cutter->layout().bank, options.max_latency,
                      [this](const ReferenceChange& change) {
                          latest_change_ = change.pulse_index.value_or(0);
                          const bool has_pulses = cutter_->layout().pulse_step > 0;
                          core_.set_reference(change.reference,
                                              has_pulses ? change.pulse_index : std::nullopt);
                      }) {
    const ::pulsecomp::StreamLayout& layout = cutter->layout();
    const auto inputs = static_cast<int>(layout.input_item_bytes.size());
    const auto outputs = static_cast<int>(layout.outputs);
    set_input_signature(gr::io_signature::makev(
        inputs, inputs, {layout.input_item_bytes.begin(), layout.input_item_bytes.end()}));
    set_output_signature(
        gr::io_signature::make(outputs, outputs, static_cast<int>(layout.output_item_bytes)));
    if (layout.input_item_bytes.size() > options.channels) {
        live_port_ = inputs - 1;
    }
    // The scheduler would move a tag to the nearest output, which may not be its own.
    set_tag_propagation_policy(TPP_DONT);
    set_msg_handler(pmt::intern("system"), reporter_.guarded([this](const pmt::pmt_t& message) {
        system_handler(message);
    }));
    if (const std::string note = core_.monitor().stats().note; !note.empty()) {
        log_info(*d_logger, fmt::format("Using the CPU. {}", note));
    }
}

void computing_block_impl::set_reference(const ::pulsecomp::Reference& reference,
                                         std::optional<std::uint64_t> pulse_index) {
    core_.set_reference(reference, pulse_index);
}

/// Outputs end every `step` pulses from the end of a first one, and each change begins a first one.
std::uint64_t computing_block_impl::next_boundary(std::uint64_t pulse_index) const {
    const std::uint64_t stride = stride_;
    const std::uint64_t pulses = pulses_an_output_ * stride;
    if (pulses == 0) {
        return pulse_index;
    }
    const std::uint64_t change = latest_change_;
    const std::uint64_t end =
        std::max(oldest_pulse_.load(), change < pulse_index ? change : 0) + pulses;
    const std::uint64_t step = cutter_->layout().pulse_step * stride;
    return end + ::pulsecomp::ceil_div(std::max(pulse_index, end) - end, step) * step;
}

::pulsecomp::Stats computing_block_impl::stats() const {
    return core_.monitor().stats();
}

bool computing_block_impl::start() {
    const bool locked = buffers_.start(core_.card());
    const bool resume = buffers_.resumed();
    if (!resume) {
        read_until_ = arrived_until_ = nitems_read(0);
        reader_.restart(read_until_);
    }
    warned_of_pairing_ = false;
    silent_inputs_ = {};
    core_.start(buffers_.input_size(), buffers_.output_size(), locked, resume);
    buffers_.need(core_.least_input());
    core_.monitor().set_ring_bytes(buffers_.bytes());
    core_.monitor().set_error("");
    return true;
}

bool computing_block_impl::stop() {
    core_.stop();
    buffers_.stop();
    follows_ = false;
    pulses_an_output_ = 0;
    latest_change_ = 0;
    return true;
}

void computing_block_impl::forecast(int /*noutput_items*/, gr_vector_int& required) {
    buffers_.need(core_.least_input());
    silent_inputs_.look(*this, reporter_);
    const Input now = input();
    const auto [items, patience] = core_.wanted(*this, now);
    if (core_.stays_awake(*this, now)) {
        buffers_.stay_awake(required, now.items);
    } else {
        buffers_.wake_at(required, items, patience);
    }
}

int computing_block_impl::general_work(int noutput_items, gr_vector_int& /*ninput_items*/,
                                       gr_vector_const_void_star& in, gr_vector_void_star& out) {
    try {
        const auto began = Clock::now();
        const StreamCore::Released released = core_.work(*this, in, out, noutput_items);
        buffers_.worked(released.produced, core_.least_input(), Clock::now() - began);
        calibration_.check_tags(*this, released.consumed);
        if (live_port_ && released.consumed > 0) {
            check_pairing(nitems_read(0) + released.consumed - 1);
        }
        for (const StreamCore::Event& event : released.events) {
            announce(event);
        }
        annotate(released);
        consume_each(static_cast<int>(released.consumed));
        return static_cast<int>(released.produced);
    } catch (const StreamCore::InputTooSmall& error) {
        return fail(
            std::runtime_error(fmt::format("{}: {}", error.what(), buffers_.why_input_is_small())));
    } catch (const std::exception& error) {
        return fail(error);
    }
}

int computing_block_impl::fail(const std::exception& error) {
    core_.stop();
    core_.monitor().set_error(error.what());
    reporter_.stopped(error);
    return WORK_DONE;
}

computing_block_impl::Input computing_block_impl::input() {
    const Input now = buffers_.input();
    const std::uint64_t until = nitems_read(0) + now.items;
    const std::uint64_t fresh = until - std::exchange(arrived_until_, until);
    if (fresh > 0 && now.items > 0 && cutter_->layout().pulse_step > 0) {
        reference_port_.catch_up([&] { return facts(now.items - 1).index; });
        if (follows_) {
            learn_stride(now.items - std::min<std::uint64_t>({now.items, fresh, 3}), now.items);
            oldest_pulse_ = facts(0).index;
            pulses_an_output_ = core_.least_input();
        }
    }
    return now;
}

/// Looks at the newest pulses. A step in their index is a loss, unless it comes twice in a row.
void computing_block_impl::learn_stride(std::size_t from, std::size_t until) {
    for (std::size_t offset = from; offset < until; ++offset) {
        const std::uint64_t index = facts(offset).index;
        const std::uint64_t step = index - std::min(index, std::exchange(last_index_, index));
        if (std::exchange(last_step_, step) == step && step > 0) {
            stride_ = step;
        }
    }
}

::pulsecomp::PulseFacts computing_block_impl::facts(std::size_t offset) {
    const std::uint64_t item = nitems_read(0) + offset;
    if (item >= read_until_) {
        read_tags();
    }
    return reader_.facts(item);
}

/// Reads the tags of all that has arrived. The first channel's speak for every channel.
void computing_block_impl::read_tags() {
    const std::uint64_t from = std::max(read_until_, nitems_read(0));
    read_until_ = arrived_until_;
    reader_.forget_before(nitems_read(0));
    get_tags_in_range(tags_, 0, from, read_until_);
    std::vector<gr::tag_t> damaged;
    get_damaged_references(damaged, from, read_until_);
    const auto added = tags_.insert(tags_.end(), damaged.begin(), damaged.end());
    std::ranges::inplace_merge(tags_, added, {}, &gr::tag_t::offset);
    for (const gr::tag_t& tag : tags_) {
        try {
            reader_.read(tag);
        } catch (const std::exception& error) {
            if (!std::exchange(warned_of_tag_, true)) {
                log_warning(*d_logger, fmt::format("Ignoring malformed {} tags: {}",
                                                   pmt::write_string(tag.key), error.what()));
            }
        }
    }
}

void computing_block_impl::get_damaged_references(std::vector<gr::tag_t>& found, std::uint64_t from,
                                                  std::uint64_t until) {
    found.clear();
    if (live_port_) {
        // After the flowgraph has been rewired, two inputs may count their items differently.
        const std::uint64_t shift = nitems_read(*live_port_) - nitems_read(0);
        get_tags_in_range(found, *live_port_, from + shift, until + shift, tags::missing_samples);
        for (gr::tag_t& tag : found) {
            tag.offset -= shift;
        }
    }
}

void computing_block_impl::tag_outputs(std::size_t item, const pmt::pmt_t& key,
                                       const pmt::pmt_t& value) {
    for (int port = 0; port < detail()->noutputs(); ++port) {
        add_item_tag(port, nitems_written(port) + item, key, value, alias_pmt());
    }
}

void computing_block_impl::announce(const StreamCore::Event& event) {
    using enum StreamCore::Event::Kind;
    const auto tag = [&](const char* key, const pmt::pmt_t& value) {
        tag_outputs(event.item, pmt::intern(key), value);
    };
    switch (event.kind) {
    case fault: tag("gpu_fault", reporter_.fault(event.fault)); break;
    case recovered: tag("gpu_recovered", reporter_.recovered()); break;
    case new_reference: tag("new_reference", pmt::from_uint64(event.changes)); break;
    }
}

/// Pulses and Live references pair up by their order alone, so one that goes missing on either side
/// spoils all that follow. That shows at any later item, if both sides number their pulses.
void computing_block_impl::check_pairing(std::uint64_t item) {
    const auto index_on = [&](unsigned port) -> std::string {
        const std::uint64_t offset = item - nitems_read(0);
        get_tags_in_window(tags_, port, offset, offset + 1, tags::pulse_index);
        return tags_.empty() ? "" : pmt::write_string(tags_.back().value);
    };
    if (warned_of_pairing_) {
        return;
    }
    const std::string pulse = index_on(0);
    const std::string reference = index_on(*live_port_);
    warned_of_pairing_ = !pulse.empty() && !reference.empty() && pulse != reference;
    if (warned_of_pairing_) {
        reporter_.advise("misaligned",
                         fmt::format("Pulse {} was compressed with the reference of pulse {}. Cut "
                                     "both with one pulse_framer, using its option loopback.",
                                     pulse, reference));
    }
}

} // namespace gr::pulsecomp
