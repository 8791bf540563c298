#include "blocks/compression_impl.h"

#include "blocks/tags.h"

#include <fmt/core.h>
#include <gnuradio/io_signature.h>
#include <gnuradio/pulsecomp/matched_filter.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Streamer;

gr::io_signature::sptr ports_of(std::size_t count, std::size_t item_bytes) {
    return gr::io_signature::make(static_cast<int>(count), static_cast<int>(count),
                                  static_cast<int>(item_bytes));
}

/// A range axis whose bin 0 is what was bin `start`. A malformed one passes as it came.
pmt::pmt_t gated_axis(const pmt::pmt_t& axis, std::size_t start) {
    try {
        const double t0 = pmt::to_double(pmt::dict_ref(axis, tags::t0, pmt::PMT_NIL));
        const double rate = pmt::to_double(pmt::dict_ref(axis, tags::sample_rate, pmt::PMT_NIL));
        return pmt::dict_add(axis, tags::t0,
                             pmt::from_double(t0 + static_cast<double>(start) / rate));
    } catch (const pmt::exception&) {
        return axis;
    }
}

template <class Block>
class compression_block_impl final : public Block, public compression_impl {
public:
    compression_block_impl(const char* name, const ::pulsecomp::Filter& reference,
                           const ::pulsecomp::Options& options,
                           std::optional<std::size_t> samples_per_pulse)
        : gr::sync_block(name, ports_of(0, 0), ports_of(0, 0)),
          compression_impl(reference, options, samples_per_pulse) {}
};

} // namespace

matched_filter::sptr matched_filter::make(const ::pulsecomp::Filter& reference,
                                          const ::pulsecomp::Options& options) {
    return gnuradio::make_block_sptr<compression_block_impl<matched_filter>>(
        "matched_filter", reference, options, std::nullopt);
}

pulse_compressor::sptr pulse_compressor::make(const ::pulsecomp::Filter& reference,
                                              std::size_t samples_per_pulse,
                                              const ::pulsecomp::Options& options) {
    return gnuradio::make_block_sptr<compression_block_impl<pulse_compressor>>(
        "pulse_compressor", reference, options, samples_per_pulse);
}

compression_impl::compression_impl(const ::pulsecomp::Filter& reference,
                                   const ::pulsecomp::Options& options,
                                   std::optional<std::size_t> samples_per_pulse)
    : streamer_(reference, options, samples_per_pulse),
      rings_(*this, streamer_.layout().ring_items),
      reporter_(*this, *d_logger, streamer_.monitor()),
      reference_port_(*this, reporter_, streamer_.layout().bank, options.max_latency,
                      [this](const auto& filter) { streamer_.set_reference(filter); }) {
    const ::pulsecomp::StreamLayout& layout = streamer_.layout();
    set_input_signature(ports_of(options.channels, layout.in_item_bytes));
    set_output_signature(ports_of(layout.outputs, layout.out_item_bytes));
    set_relative_rate(1, options.presum);
    // The scheduler would round a tag to the nearest sum, which may not be its own.
    set_tag_propagation_policy(TPP_DONT);

    set_msg_handler(pmt::intern("system"), reporter_.guarded([this](const pmt::pmt_t& message) {
        system_handler(message);
    }));
}

void compression_impl::set_reference(const ::pulsecomp::Filter& reference) {
    streamer_.set_reference(reference);
}

::pulsecomp::Stats compression_impl::stats() const {
    return streamer_.monitor().stats();
}

bool compression_impl::check_topology(int /*inputs*/, int /*outputs*/) {
    rings_.honour_cap();
    return true;
}

bool compression_impl::start() {
    starved_since_.reset();
    const bool locked = rings_.start(streamer_.card());
    const bool resume = rings_.resumed();
    pulse_shift_ = resume ? pulse_shift_ : 0;
    streamer_.start(rings_.input_size(), rings_.output_size(), locked, resume);
    streamer_.monitor().set_ring_bytes(rings_.bytes());
    streamer_.monitor().set_error("");
    // Behind a slow reader, wait for room for a batch rather than compute many small ones.
    set_min_noutput_items(
        static_cast<int>(std::min(streamer_.batch_items(), rings_.output_size() / 4)));
    return true;
}

bool compression_impl::stop() {
    streamer_.stop();
    rings_.stop();
    set_min_noutput_items(0);
    return true;
}

void compression_impl::forecast(int /*noutput_items*/, gr_vector_int& required) {
    const Streamer::Input now = input();
    const auto [items, patience] = streamer_.wanted(now);
    if (streamer_.stays_awake(now)) {
        rings_.watch(required, now.items);
    } else {
        rings_.require(required, items, patience.count());
    }
    watch_for_deadlock(now.items);
}

/// We can grow only the rings beside us, so one further up can hold the whole flowgraph still.
void compression_impl::watch_for_deadlock(std::size_t items) {
    using ::pulsecomp::backend::Clock;
    if (items == 0 || items >= streamer_.least_input()) {
        starved_since_.reset();
    } else if (!starved_since_) {
        starved_since_ = Clock::now();
    } else if (Clock::now() - std::chrono::seconds(1) > *starved_since_) {
        const std::string fork = rings_.choked_fork(streamer_.least_input());
        starved_since_ = fork.empty() ? Clock::now() : Clock::time_point::max();
        if (!fork.empty()) {
            reporter_.starved(
                fmt::format("No output can come until {} items are here at once, but the buffer of "
                            "{} is full: its other "
                            "branch may be waiting for ours. Give that block a min_output_buffer "
                            "(Minoutbuf) of {}.",
                            streamer_.least_input(), fork,
                            std::max<std::size_t>(4 * streamer_.least_input(), 1 << 20)));
        }
    }
}

int compression_impl::work(int noutput_items, gr_vector_const_void_star& in,
                           gr_vector_void_star& out) {
    try {
        const Streamer::Released released = streamer_.work(*this, in, out, noutput_items);
        copy_tags(released.consumed);
        for (const Streamer::Event& event : released.events) {
            announce(event);
        }
        // gr::sync_block consumes one item for each that is produced; a presum takes more.
        consume_each(static_cast<int>(released.consumed - released.produced));
        return static_cast<int>(released.produced);
    } catch (const std::exception& error) {
        streamer_.stop();
        return reporter_.stopped(error);
    }
}

Streamer::Input compression_impl::input() {
    const auto [items, ended] = rings_.input();
    return {items, ended};
}

std::size_t compression_impl::space() {
    return rings_.space();
}

void compression_impl::number(std::size_t offset, std::size_t cycle,
                              std::span<std::uint32_t> turns) {
    std::uint64_t item = nitems_read(0) + offset;
    get_tags_in_range(tags_, 0, item, item + turns.size(), tags::pulse_index);
    auto tag = tags_.begin();
    for (std::uint32_t& turn : turns) {
        for (; tag != tags_.end() && tag->offset == item; ++tag) {
            if (pmt::is_uint64(tag->value) ||
                (pmt::is_integer(tag->value) && pmt::to_long(tag->value) >= 0)) {
                pulse_shift_ = pmt::to_uint64(tag->value) - item;
            }
        }
        turn = static_cast<std::uint32_t>((item++ + pulse_shift_) % cycle);
    }
}

void compression_impl::copy_tags(std::size_t consumed) {
    const ::pulsecomp::StreamLayout& layout = streamer_.layout();
    const std::size_t channels = streamer_.options().channels;
    const std::size_t ports_each = layout.outputs / channels;
    for (unsigned channel = 0; channel < channels; ++channel) {
        const std::uint64_t first = nitems_read(channel);
        get_tags_in_range(tags_, channel, first, first + consumed);
        for (gr::tag_t& tag : tags_) {
            if (layout.gate.start != 0 && pmt::eq(tag.key, tags::range_axis)) {
                tag.value = gated_axis(tag.value, layout.gate.start);
            }
            const std::uint64_t item = (tag.offset - first) / streamer_.options().presum;
            for (unsigned port = channel * ports_each; port < (channel + 1) * ports_each; ++port) {
                tag.offset = nitems_written(port) + item;
                add_item_tag(port, tag);
            }
        }
    }
}

void compression_impl::announce(const Streamer::Event& event) {
    using Kind = Streamer::Event::Kind;
    const auto tag = [&](const char* key, const pmt::pmt_t& value) {
        for (unsigned port = 0; port < streamer_.layout().outputs; ++port) {
            add_item_tag(port, nitems_written(port) + event.item, pmt::intern(key), value,
                         alias_pmt());
        }
    };
    switch (event.kind) {
    case Kind::fault: tag("gpu_fault", reporter_.fault(event.fault)); break;
    case Kind::recovered: tag("gpu_recovered", reporter_.recovered()); break;
    case Kind::new_reference: tag("new_reference", pmt::from_uint64(event.number)); break;
    case Kind::short_sum: tag("short_sum", pmt::from_uint64(event.number)); break;
    }
}

} // namespace gr::pulsecomp
