#include <gnuradio/pulsecomp/pulse_doppler.h>

#include "blocks/computing_block_impl.h"
#include "blocks/detection_message.h"
#include "ops/detect/stream.h"
#include "runtime/ring_size.h"

#include <pulsecomp/limits.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/io_signature.h>

#include <climits>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::MapCutter;

class pulse_doppler_impl final : public pulse_doppler, public computing_block_impl {
public:
    pulse_doppler_impl(const std::shared_ptr<MapCutter>& cutter,
                       const ::pulsecomp::Reference& reference)
        : gr::block("pulse_doppler", gr::io_signature::make(0, 0, 0),
                    gr::io_signature::make(0, 0, 0)),
          computing_block_impl(cutter, cutter->plan(reference), cutter->design().options(),
                               {cutter->design().axes().sample_rate, cutter->design().axes().pri}),
          cutter_(*cutter) {
        // The maps are optional.
        set_output_signature(gr::io_signature::make(0, output_signature()->max_streams(),
                                                    output_signature()->sizeof_stream_item(0)));
        message_port_register_out(detections_);
    }

    bool check_topology(int /*inputs*/, int outputs) override {
        if (const ::pulsecomp::StreamLayout& layout = cutter_.layout(); outputs > 0) {
            ::pulsecomp::check_ring("output", outputs, layout.output_ring, layout.output_item_bytes,
                                    layout.output_item_bytes / sizeof(float));
        }
        return true;
    }

private:
    void annotate(const ::pulsecomp::StreamCore::Released& /*released*/) override {
        if (const std::string advice = cutter_.take_advice(); !advice.empty()) {
            reporter().advise("no_maps", advice);
        }
        const auto ports = static_cast<unsigned>(detail()->noutputs());
        for (std::size_t item = 0; const MapCutter::Finished& done : cutter_.released()) {
            for (const ::pulsecomp::MapReport& report : done.reports) {
                const pmt::pmt_t message = detections_message(done.interval, done.axes, report);
                message_port_pub(detections_, message);
                if (!report.advice.empty()) {
                    reporter().advise("no_reference", report.advice);
                }
                if (report.channel < ports) {
                    tag_map(report.channel, item, detections_, message);
                }
            }
            for (unsigned port = 0; port < ports; ++port) {
                tag_map(port, item, map_axes_, axes_tag(done.axes));
                get_tags_in_window(tags_, port, done.offset, done.offset + cutter_.design().step());
                for (const gr::tag_t& tag : tags_) {
                    if (!PulseTagReader::is_of_one_pulse(tag.key)) {
                        tag_map(port, item, tag.key, tag.value);
                    }
                }
            }
            ++item;
        }
    }

    void tag_map(unsigned port, std::size_t item, const pmt::pmt_t& key, const pmt::pmt_t& value) {
        add_item_tag(port, nitems_written(port) + item, key, value, alias_pmt());
    }

    MapCutter& cutter_;
    const pmt::pmt_t detections_ = pmt::intern("detections");
    const pmt::pmt_t map_axes_ = pmt::intern("map_axes");
    std::vector<gr::tag_t> tags_;
};

} // namespace

pulse_doppler::sptr pulse_doppler::make(const ::pulsecomp::Reference& reference,
                                        std::size_t samples_per_pulse, std::size_t pulses,
                                        double sample_rate, double pri,
                                        const ::pulsecomp::DopplerOptions& doppler,
                                        const ::pulsecomp::Options& options) {
    const auto cutter = std::make_shared<MapCutter>(reference, samples_per_pulse, pulses,
                                                    sample_rate, pri, doppler, options);
    ::pulsecomp::check_size("a map's size in bytes", cutter->layout().output_item_bytes, INT_MAX);
    return gnuradio::make_block_sptr<pulse_doppler_impl>(cutter, reference);
}

} // namespace gr::pulsecomp
