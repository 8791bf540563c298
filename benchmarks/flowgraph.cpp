// Times matched_filter in a flowgraph with default settings, beside fft_filter_ccc and the link,
// and pulse_compressor with a Live reference beside the link.
//
//   bench_flowgraph [cpu | gpu]

#include "core/random_input.h"
#include "core/timing.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/diagnosis.h>

#include <fmt/core.h>
#include <gnuradio/filter/fft_filter_ccc.h>
#include <gnuradio/pulsecomp/matched_filter.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>
#include <gnuradio/top_block.h>

#include <cstring>
#include <thread>

namespace {

using namespace pulsecomp;
using namespace std::chrono_literals;

/// A page of cf32, so every ring holds a whole number of periods.
constexpr std::size_t period = 512;

/// Repeats `period` random samples. Unless it `writes`, it fills its ring once and then only moves
/// the pointer, as a radio that delivers by DMA would. An item is one sample, or whole periods.
class PatternSource final : public gr::sync_block {
public:
    PatternSource(const std::vector<std::byte>& pattern, bool writes, std::size_t item_samples = 1)
        : gr::sync_block("source", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(
                             1, 1, static_cast<int>(pattern.size() / period * item_samples))),
          pattern_(pattern), writes_(writes), item_samples_(item_samples) {
        set_output_multiple(item_samples == 1 ? period : 1);
    }

    int work(int items, gr_vector_const_void_star& /*in*/, gr_vector_void_star& out) override {
        // A radio hands over what it has, not half a ring at a time.
        items = std::min(items, static_cast<int>((1 << 18) / item_samples_));
        const bool writing = writes_ || nitems_written(0) * item_samples_ < 1 << 23;
        for (std::size_t n = 0; writing && n < items * item_samples_ / period; ++n) {
            std::memcpy(static_cast<std::byte*>(out[0]) + n * pattern_.size(), pattern_.data(),
                        pattern_.size());
        }
        return items;
    }

private:
    std::vector<std::byte> pattern_;
    bool writes_;
    std::size_t item_samples_;
};

/// Counts, and keeps one period from well into the stream.
class SamplingSink final : public gr::sync_block {
public:
    SamplingSink(std::size_t sample_bytes, std::size_t item_samples)
        : gr::sync_block(
              "sink", gr::io_signature::make(1, 1, static_cast<int>(sample_bytes * item_samples)),
              gr::io_signature::make(0, 0, 0)),
          floats_(sample_bytes / sizeof(float)), item_samples_(item_samples) {}

    int work(int items, gr_vector_const_void_star& in, gr_vector_void_star& /*out*/) override {
        const std::size_t samples = items * item_samples_;
        const std::size_t skip = (period - count % period) % period;
        if (count > 1 << 24 && kept.empty() && skip + 1024 <= samples) {
            const float* first = static_cast<const float*>(in[0]) + skip * floats_;
            kept.assign(first, first + 1024 * floats_);
        }
        count += samples;
        return items;
    }

    std::atomic<std::uint64_t> count{0};
    std::vector<float> kept;

private:
    std::size_t floats_;
    std::size_t item_samples_;
};

struct Work {
    explicit Work(std::size_t length, InputFormat input = InputFormat::cf32,
                  Output output = Output::complex) {
        std::mt19937_64 random;
        reference = random_samples(length, random);
        pattern = random_input(input, period, random);
        options.input_format = input;
        options.output = output;
        options.normalize = Normalize::none;
    }

    /// Samples a second through `block`, whose output comes `delay` late, or through nothing.
    double rate(const gr::block_sptr& block, bool source_writes, std::size_t delay = 0,
                long buffer = 0) const {
        const auto top = gr::make_top_block("bench", false);
        const auto source =
            gnuradio::make_block_sptr<PatternSource>(pattern, source_writes, item_samples);
        const auto sink =
            gnuradio::make_block_sptr<SamplingSink>(size_of(options.output), item_samples);
        if (buffer != 0) {
            source->set_min_output_buffer(buffer);
        }
        if (block && buffer != 0) {
            block->set_min_output_buffer(buffer);
        }
        if (block) {
            top->connect(source, 0, block, 0);
        }
        if (block && block->input_signature()->min_streams() == 2) {
            top->connect(
                gnuradio::make_block_sptr<PatternSource>(pattern, source_writes, reference.size()),
                0, block, 1);
        }
        top->connect(block ? block : source, 0, sink, 0);
        top->start();
        while (sink->count < 1 << 25) {
            std::this_thread::sleep_for(10ms);
        }
        const std::uint64_t before = sink->count;
        const auto time = time_of([] { std::this_thread::sleep_for(400ms); });
        const std::uint64_t samples = sink->count - before;
        top->stop();
        top->wait();
        if (block) {
            check(sink->kept, delay);
        }
        return static_cast<double>(samples) / time.count();
    }

    void check(const std::vector<float>& kept, std::size_t delay) const {
        std::vector<std::byte> x;
        for (int copy = 0; copy < 8; ++copy) {
            x.insert(x.end(), pattern.begin(), pattern.end());
        }
        Options on_cpu = options;
        on_cpu.device = {Device::Kind::cpu};
        on_cpu.gate = {2 * period - delay, 2 * period - delay + 1024};
        std::vector<float> right(1024 * size_of(options.output) / sizeof(float));
        Compressor(reference, on_cpu)(x.data(), {8 * period}, right.data());
        if (kept.size() != right.size() || !(relative_error(kept, right) < 1e-5)) {
            throw std::runtime_error("a timed flowgraph gave wrong output");
        }
    }

    double ours(const char* device, bool source_writes, std::size_t threads = 0) {
        options.device = Device::parse(device);
        options.threads = threads;
        const auto block = gr::pulsecomp::matched_filter::make(reference, options);
        const double result = rate(block, source_writes);
        stats = block->stats();
        return result;
    }

    /// Pulses of `samples` cf32 through pulse_compressor, each with a Live reference. Both lengths
    /// are whole periods. Returns samples a second, counting those of the references.
    double live(const char* device, std::size_t samples) {
        item_samples = samples;
        for (std::size_t first = 0; first < reference.size(); first += period) {
            convert(InputFormat::cf32, pattern.data(), period, &reference[first]);
        }
        options.device = Device::parse(device);
        const auto block =
            gr::pulsecomp::pulse_compressor::make(Live{reference.size()}, samples, options);
        return rate(block, false) * static_cast<double>(samples + reference.size()) /
               static_cast<double>(samples);
    }

    /// fft_filter_ccc with the better of default and large buffers.
    double stock() const {
        std::vector<Sample> taps(reference.rbegin(), reference.rend());
        std::ranges::transform(taps, taps.begin(), [](Sample tap) { return std::conj(tap); });
        double best = 0;
        for (const long buffer : {0, 1 << 17}) {
            best = std::max(best, rate(gr::filter::fft_filter_ccc::make(1, taps), true,
                                       taps.size() - 1, buffer));
        }
        return best;
    }

    std::vector<Sample> reference;
    std::vector<std::byte> pattern;
    std::size_t item_samples = 1;
    Options options;
    Stats stats;
};

void time_cpu() {
    for (const std::size_t length : {13, 127, 1024}) {
        Work work(length);
        const double stock = work.stock();
        const double one = work.ours("cpu", true, 1);
        const double all = work.ours("cpu", true);
        const double unhindered = work.ours("cpu", false);
        fmt::print("reference {:4}: fft_filter_ccc {:.3f} GS/s; one thread {:.3f} ({:.2f}x); {} "
                   "{:.3f} ({:.2f}x), or {:.3f} ({:.2f}x) if the source does not write\n",
                   length, stock / 1e9, one / 1e9, one / stock, work.stats.device_name, all / 1e9,
                   all / stock, unhindered / 1e9, unhindered / stock);
    }
    fmt::print("a Live reference of 1024 for each pulse of 3072: {:.3f} GS/s with the references\n",
               Work(1024).live("cpu", 3072) / 1e9);
}

void time_gpu(const CardReport& card) {
    const double link = card.link.each_way / sizeof(Sample);
    Work work(1024);
    const double idle = work.ours("cuda", false);
    fmt::print("{}: the link carries {:.2f} GS/s each way\n", card.name, link / 1e9);
    fmt::print("source does not write: {:.2f} GS/s, {:.0f}% of the link; {} MiB on the host, {} "
               "MiB on the card\n",
               idle / 1e9, 100 * idle / link, work.stats.host_bytes >> 20,
               work.stats.device_bytes >> 20);
    const double narrow = Work(1024, InputFormat::ci16, Output::power).ours("cuda", false);
    fmt::print("ci16 in, power out: {:.2f} GS/s, {:.2f}x cf32\n", narrow / 1e9, narrow / idle);
    const double live = Work(1024).live("cuda", 3072);
    fmt::print("a Live reference of 1024 for each pulse of 3072: {:.2f} GS/s with the references, "
               "{:.0f}% of the link\n",
               live / 1e9, 100 * live / link);
    const double writing = work.ours("cuda", true);
    fmt::print("source writes: {:.2f} GS/s, {:.1f}x fft_filter_ccc\n", writing / 1e9,
               writing / work.stock());
    const double on_cpu = work.ours("cpu", true);
    const double automatic = work.ours("auto", true);
    fmt::print("auto chose {}: {:.2f}x the better device\n", work.stats.device,
               automatic / std::max(writing, on_cpu));
}

} // namespace

int main(int argc, char** argv) {
    const std::string_view only = argc > 1 ? argv[1] : "";
    constexpr long our_ring = 6 << 18;
    fmt::print("the source alone writes {:.2f} GS/s into a ring of our size\n",
               Work(1).rate(nullptr, true, 0, our_ring) / 1e9);
    if (only != "gpu") {
        time_cpu();
    }
    if (only != "cpu") {
        const Diagnosis diagnosis = diagnose();
        if (diagnosis.cards.empty() || diagnosis.cards[0].fault) {
            fmt::print("The GPU was not timed; 'pulsecomp doctor' says why.\n");
        } else {
            time_gpu(diagnosis.cards[0]);
        }
    }
}
