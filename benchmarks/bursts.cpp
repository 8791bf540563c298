// Prints how many bursts a second pulse_source, on default settings, gets through a sink that
// handles tags as UHD's does. radio.py runs it.
//
//   bench_bursts SAMPLES_IN_A_BURST SECONDS

#include <fmt/core.h>
#include <gnuradio/pulsecomp/pulse_source.h>
#include <gnuradio/top_block.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace {

/// For each burst it copies and sorts every tag that waits, and then takes that burst alone.
class BurstSink final : public gr::sync_block {
public:
    BurstSink()
        : gr::sync_block("sink", gr::io_signature::make(1, 1, sizeof(gr_complex)),
                         gr::io_signature::make(0, 0, 0)) {}

    int work(int items, gr_vector_const_void_star& in, gr_vector_void_star& /*out*/) override {
        get_tags_in_window(tags_, 0, 0, items);
        std::ranges::sort(tags_, {}, &gr::tag_t::offset);
        for (const gr::tag_t& tag : tags_) {
            if (tag.offset == nitems_read(0) && pmt::equal(tag.key, length_key_)) {
                left_ = static_cast<int>(pmt::to_long(tag.value));
                ++bursts;
                break;
            }
        }
        const int taken = std::min(items, left_);
        const auto* samples = static_cast<const gr_complex*>(in[0]);
        packet_.assign(samples, samples + taken);
        left_ -= taken;
        return taken;
    }

    std::atomic<std::uint64_t> bursts = 0;

private:
    const pmt::pmt_t length_key_ = pmt::intern("packet_len");
    std::vector<gr::tag_t> tags_;
    std::vector<gr_complex> packet_;
    int left_ = 0;
};

double bursts_a_second(std::size_t length, std::chrono::duration<double> duration) {
    pulsecomp::SourceOptions options;
    options.mode = pulsecomp::Transmit::burst;
    options.length_tag = "packet_len";
    const std::vector<gr_complex> pulse(length, 1);
    const auto source = gr::pulsecomp::pulse_source::make(pulse, 20e6, 1e-3, options);
    const auto sink = gnuradio::make_block_sptr<BurstSink>();
    const gr::top_block_sptr graph = gr::make_top_block("bursts");
    graph->connect(source, 0, sink, 0);
    graph->start();
    std::this_thread::sleep_for(duration / 4);
    const std::uint64_t first = sink->bursts;
    const auto start = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(duration);
    const auto count = static_cast<double>(sink->bursts - first);
    duration = std::chrono::steady_clock::now() - start;
    graph->stop();
    graph->wait();
    return count / duration.count();
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3) {
        throw std::invalid_argument("give the samples in a burst, and the seconds to run");
    }
    const std::chrono::duration<double> duration(std::stod(argv[2]));
    fmt::print("{:.0f}\n", bursts_a_second(std::stoul(argv[1]), duration));
} catch (const std::exception& error) {
    fmt::print(stderr, "bench_bursts: {}\n", error.what());
    return 1;
}
