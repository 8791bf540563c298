#include <gnuradio/pulsecomp/pulse_doppler.h>

#include "blocks/detection_message.h"
#include "blocks/doppler_tags.h"
#include "blocks/log.h"
#include "blocks/reference_port.h"
#include "blocks/reporter.h"
#include "blocks/rings.h"
#include "runtime/ring_size.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <gnuradio/io_signature.h>

#include <climits>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::MapStreamer;

class pulse_doppler_impl final : public pulse_doppler {
public:
    template <class... Arguments>
    explicit pulse_doppler_impl(const Arguments&... arguments)
        : gr::block("pulse_doppler", gr::io_signature::make(0, 0, 0),
                    gr::io_signature::make(0, 0, 0)),
          streamer_(arguments...), design_(streamer_.design()),
          rings_(*this, streamer_.ring_maps()), reporter_(*this, *d_logger, streamer_.monitor()),
          follower_(design_.axes().sample_rate, design_.axes().pri),
          reference_port_(*this, reporter_, 1, design_.options().max_latency,
                          [this](const auto& filter) { streamer_.set_reference(filter); }) {
        const ::pulsecomp::Options& options = design_.options();
        const auto channels = static_cast<int>(options.channels);
        ::pulsecomp::check_size("a map's size in bytes", map_bytes(), INT_MAX);
        set_input_signature(gr::io_signature::make(
            channels, channels,
            static_cast<int>(design_.samples_per_pulse() * size_of(options.input_format))));
        set_output_signature(gr::io_signature::make(0, static_cast<int>(design_.groups()),
                                                    static_cast<int>(map_bytes())));
        ask_for_rings();
        set_tag_propagation_policy(TPP_DONT);

        message_port_register_out(detections_);
        set_msg_handler(pmt::intern("system"), reporter_.guarded([this](const pmt::pmt_t& message) {
            system_handler(message);
        }));
    }

    void set_reference(const ::pulsecomp::Filter& reference) override {
        streamer_.set_reference(reference);
    }

    ::pulsecomp::Stats stats() const override { return streamer_.monitor().stats(); }

    bool check_topology(int /*inputs*/, int outputs) override {
        if (outputs > 0) {
            ::pulsecomp::check_ring("output", outputs, streamer_.ring_maps(), map_bytes(),
                                    map_bytes() / sizeof(float));
        }
        return true;
    }

    bool start() override {
        // With no output connected, the scheduler would wait for a map's worth of input even at
        // the stream's end.
        set_relative_rate(1, 1);
        const bool locked = rings_.start(streamer_.card());
        const bool resume = rings_.resumed();
        streamer_.start(rings_.input_size(), locked, resume);
        if (!resume) {
            follower_.restart();
            fetched_until_ = 0;
        }
        streamer_.monitor().set_ring_bytes(rings_.bytes());
        streamer_.monitor().set_error("");
        return true;
    }

    bool stop() override {
        streamer_.stop();
        rings_.stop();
        ask_for_rings();
        return true;
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override {
        rings_.require(required, streamer_.wanted(), 0.25);
    }

    int general_work(int /*noutput_items*/, gr_vector_int& /*ninput_items*/,
                     gr_vector_const_void_star& in, gr_vector_void_star& out) override {
        try {
            const auto [pulses, ended] = rings_.input();
            const std::uint64_t origin = nitems_read(0) - streamer_.consumed();
            const MapStreamer::Released released = streamer_.work(
                {in, out, pulses, ended, rings_.space(),
                 [this, all = pulses](std::size_t offset) { return facts_at(offset, all); }});
            for (std::size_t item = 0; item < released.intervals.size(); ++item) {
                announce(released.intervals[item], origin, item, static_cast<unsigned>(out.size()));
            }
            consume_each(static_cast<int>(released.consumed));
            // A batch is released whole, into the room that space() found for it.
            return static_cast<int>(released.intervals.size());
        } catch (const std::exception& error) {
            streamer_.stop();
            return reporter_.stopped(error);
        }
    }

private:
    std::size_t map_bytes() const {
        return design_.axes().pulses * design_.axes().bins * sizeof(float);
    }

    /// The scheduler sizes the input rings from the output rings and this rate.
    void ask_for_rings() { set_relative_rate(streamer_.ring_maps(), streamer_.ring_pulses() + 1); }

    /// Tells of one of the `pulses` that are unconsumed.
    ::pulsecomp::PulseFacts facts_at(std::size_t offset, std::size_t pulses) {
        const std::uint64_t item = nitems_read(0) + offset;
        if (item >= fetched_until_) {
            fetched_until_ = nitems_read(0) + pulses;
            get_tags_in_range(coming_tags_, 0, item, fetched_until_);
            next_tag_ = 0;
        }
        for (; next_tag_ < coming_tags_.size() && coming_tags_[next_tag_].offset == item;
             ++next_tag_) {
            const gr::tag_t& tag = coming_tags_[next_tag_];
            try {
                follower_.read(tag);
            } catch (const std::exception& error) {
                if (!std::exchange(warned_of_tag_, true)) {
                    log_warning(*d_logger, fmt::format("Ignoring malformed {} tags: {}",
                                                       pmt::write_string(tag.key), error.what()));
                }
            }
        }
        return follower_.next();
    }

    /// Sends an interval's messages, and tags its maps. `origin` is the stream's first item.
    void announce(const MapStreamer::Finished& done, std::uint64_t origin, std::size_t item,
                  unsigned ports) {
        const auto tag = [&](unsigned port, const pmt::pmt_t& key, const pmt::pmt_t& value) {
            if (port < ports) {
                add_item_tag(port, nitems_written(port) + item, key, value, alias_pmt());
            }
        };
        const auto tag_all = [&](const char* key, const pmt::pmt_t& value) {
            for (unsigned port = 0; port < ports; ++port) {
                tag(port, pmt::intern(key), value);
            }
        };
        for (const ::pulsecomp::Pipeline::Event& event : done.events) {
            tag_all(event.fault ? "gpu_fault" : "gpu_recovered",
                    event.fault ? reporter_.fault(*event.fault) : reporter_.recovered());
        }
        for (const ::pulsecomp::MapReport& report : done.reports) {
            const pmt::pmt_t message = detections_message(done.interval, done.axes, report);
            message_port_pub(detections_, message);
            tag(report.channel, detections_, message);
        }
        if (ports == 0) {
            return;
        }
        tag_all("map_axes", axes_tag(done.axes));
        if (done.new_reference) {
            tag_all("new_reference", pmt::from_uint64(*done.new_reference));
        }
        const std::uint64_t first = origin + done.interval.first;
        for (unsigned port = 0; port < ports; ++port) {
            get_tags_in_range(tags_, port, first, first + design_.step());
            for (const gr::tag_t& passing : tags_) {
                if (!PulseFollower::is_of_one_pulse(passing.key)) {
                    tag(port, passing.key, passing.value);
                }
            }
        }
    }

    MapStreamer streamer_;
    const ::pulsecomp::MapDesign& design_;
    Rings rings_;
    Reporter reporter_;
    PulseFollower follower_;
    ReferencePort reference_port_;
    const pmt::pmt_t detections_ = pmt::intern("detections");
    std::vector<gr::tag_t> tags_;
    std::vector<gr::tag_t> coming_tags_; ///< Of the pulses up to `fetched_until_`.
    std::size_t next_tag_ = 0;
    std::uint64_t fetched_until_ = 0;
    bool warned_of_tag_ = false;
};

} // namespace

pulse_doppler::sptr pulse_doppler::make(const ::pulsecomp::Filter& reference,
                                        std::size_t samples_per_pulse, std::size_t pulses,
                                        double sample_rate, double pri,
                                        const ::pulsecomp::DopplerOptions& doppler,
                                        const ::pulsecomp::Options& options) {
    return gnuradio::make_block_sptr<pulse_doppler_impl>(reference, samples_per_pulse, pulses,
                                                         sample_rate, pri, doppler, options);
}

} // namespace gr::pulsecomp
