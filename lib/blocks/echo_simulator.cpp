#include <gnuradio/pulsecomp/echo_simulator.h>

#include "blocks/announcer.h"
#include "blocks/radio_stream.h"
#include "blocks/ring_window.h"
#include "blocks/tags.h"
#include "simulate/simulator.h"

#include <gnuradio/io_signature.h>

#include <mutex>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Simulator;
using ::pulsecomp::SimulatorStats;

class echo_simulator_impl final : public echo_simulator {
public:
    echo_simulator_impl(Simulator simulator, int channels, double sample_rate)
        : gr::sync_block("echo_simulator", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(channels, channels, sizeof(gr_complex))),
          simulator_(std::move(simulator)), rate_(pmt::from_double(sample_rate)),
          frequency_(pmt::from_double(simulator_.scene().center_frequency)) {
        window_.enlarge_outputs(channels, sizeof(gr_complex));
    }

    std::uint64_t set_reference(const ::pulsecomp::Filter& reference,
                                std::optional<std::uint64_t> pulse_index) override {
        const auto echoes = simulator_.echoes_of(reference);
        return announcer_.change(
            {reference, pulse_index},
            {generating_, [&] { return simulator_.earliest_pulse(); },
             [&](std::uint64_t first) { simulator_.switch_to(echoes, first); }});
    }

    SimulatorStats stats() const override {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool start() override {
        simulator_.restart();
        window_.start();
        announcer_.start();
        announcer_.follow();
        return true;
    }

    bool stop() override {
        window_.stop();
        announcer_.stop();
        return true;
    }

    int work(int noutput_items, gr_vector_const_void_star& /*in*/,
             gr_vector_void_star& out) override {
        const std::lock_guard generating(generating_);
        const std::size_t count = simulator_.generate(out, noutput_items);
        for (const Simulator::Stamp& stamp : simulator_.stamps()) {
            for (unsigned port = 0; port < out.size(); ++port) {
                const std::uint64_t offset = nitems_written(port) + stamp.offset;
                add_item_tag(port, offset, tags::rx_time, time_tag(stamp.time));
                add_item_tag(port, offset, tags::rx_rate, rate_);
                add_item_tag(port, offset, tags::rx_freq, frequency_);
            }
        }
        const std::lock_guard lock(mutex_);
        stats_ = simulator_.stats();
        return count > 0 ? static_cast<int>(count) : WORK_DONE;
    }

private:
    std::mutex generating_; ///< Keeps a change of waveform out of work().
    Simulator simulator_;
    pmt::pmt_t rate_;
    pmt::pmt_t frequency_;

    mutable std::mutex mutex_;
    SimulatorStats stats_;
    Announcer announcer_{*this};
    RingWindow window_{*this};
};

} // namespace

echo_simulator::sptr echo_simulator::make(const ::pulsecomp::Filter& reference, double sample_rate,
                                          double pri, ::pulsecomp::Scene scene) {
    const auto channels = static_cast<int>(scene.channels);
    return gnuradio::make_block_sptr<echo_simulator_impl>(
        Simulator(reference, sample_rate, pri, std::move(scene)), channels, sample_rate);
}

} // namespace gr::pulsecomp
