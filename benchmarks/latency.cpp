// Times one 4,096-sample pulse from host to host, beside the plain cuFFT loop.

#include "core/random_input.h"
#include "core/timing.h"
#include "three_pass.h"

#include <pulsecomp/compressor.h>

#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>
#include <gnuradio/sync_block.h>
#include <gnuradio/top_block.h>

#include <cstring>
#include <thread>

namespace {

using namespace pulsecomp;

constexpr std::size_t samples = 4096;
constexpr std::size_t pulse_bytes = samples * sizeof(Sample);
constexpr Seconds idle_gap(0.02);

struct Pace {
    Seconds gap;
    std::size_t pulses;
    /// A core that has slept wakes with cold caches. One that stays busy leaves only the GPU idle.
    bool sleeps = true;

    void wait() const {
        const auto until = Clock::now() + gap;
        std::this_thread::sleep_for(sleeps ? gap : Seconds(0));
        while (Clock::now() < until) {
        }
    }
};
constexpr Pace paces[] = {{Seconds(0), 5000}, {idle_gap, 100, false}, {idle_gap, 100}};

/// Prints a row, and returns the median.
double report(std::string_view name, Pace pace, std::vector<double> times, double baseline) {
    const double first = times[0];
    std::ranges::sort(times);
    const double median = times[times.size() / 2];
    fmt::print("{:28}{:>5.0f} ms {:6} {:8.1f} {:8.1f} {:8.1f} {:8.1f}{}\n", name,
               pace.gap.count() * 1e3, pace.sleeps && pace.gap.count() > 0 ? "asleep" : "busy",
               median * 1e6, times[times.size() * 99 / 100] * 1e6, times.back() * 1e6, first * 1e6,
               baseline > 0 ? fmt::format(" {:8.2f}", median / baseline) : "");
    return median;
}

template <class Call>
std::vector<double> time_calls(Pace pace, Call call) {
    std::vector<double> times;
    while (times.size() < pace.pulses) {
        pace.wait();
        times.push_back(time_of(call).count());
    }
    return times;
}

void require(bool ok, const char* what) {
    if (!ok) {
        throw std::runtime_error(what);
    }
}

void check(const std::vector<Sample>& y, const std::vector<Sample>& right) {
    require(relative_error(floats_of(y), floats_of(right)) < 4e-6, "a timed result is wrong");
}

/// cudaMemcpy, three passes at 4,096 points, cudaMemcpy. It is spared the padding that stops
/// wrapping.
std::vector<double> plain_loop(Pace pace, const std::vector<Sample>& x) {
    const std::vector<Sample> unit(samples, 1.0F / samples);
    std::vector<Sample> y(samples);
    void* data = nullptr;
    void* spectrum = nullptr;
    void* plan = three_pass_make(samples, 1);
    int status = cudaMalloc(&data, pulse_bytes) | cudaMalloc(&spectrum, pulse_bytes) |
                 cudaMemcpy(spectrum, unit.data(), pulse_bytes, cudaMemcpyHostToDevice);
    auto times = time_calls(pace, [&] {
        status |= cudaMemcpy(data, x.data(), pulse_bytes, cudaMemcpyHostToDevice);
        status |= three_pass_run(plan, data, spectrum, 1, nullptr);
        status |= cudaMemcpy(y.data(), data, pulse_bytes, cudaMemcpyDeviceToHost);
    });
    three_pass_free(plan);
    require((status | cudaFree(data) | cudaFree(spectrum)) == 0, "the plain loop failed");
    check(y, x);
    return times;
}

/// The two ends of a flowgraph that has one pulse in it at a time.
struct Echo {
    Pace pace;
    const std::vector<Sample>& x;
    std::vector<Sample> y = std::vector<Sample>(samples);
    std::vector<double> times = {};
    std::atomic<Clock::time_point> sent = {};
    std::atomic<std::size_t> received = 0;
};

class Sender final : public gr::sync_block {
public:
    explicit Sender(Echo& echo)
        : gr::sync_block("sender", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(1, 1, pulse_bytes)),
          echo_(echo) {}

    int work(int /*items*/, gr_vector_const_void_star& /*in*/, gr_vector_void_star& out) override {
        for (std::size_t seen = 0; (seen = echo_.received) != nitems_written(0);) {
            echo_.received.wait(seen);
        }
        if (nitems_written(0) == echo_.pace.pulses) {
            return WORK_DONE;
        }
        // The first pulse waits for the other blocks to start.
        std::this_thread::sleep_for(nitems_written(0) == 0 ? 5 * idle_gap : echo_.pace.gap);
        std::memcpy(out[0], echo_.x.data(), pulse_bytes);
        echo_.sent = Clock::now();
        return 1;
    }

private:
    Echo& echo_;
};

class Receiver final : public gr::sync_block {
public:
    explicit Receiver(Echo& echo)
        : gr::sync_block("receiver", gr::io_signature::make(1, 1, pulse_bytes),
                         gr::io_signature::make(0, 0, 0)),
          echo_(echo) {}

    int work(int /*items*/, gr_vector_const_void_star& in, gr_vector_void_star& /*out*/) override {
        echo_.times.push_back(Seconds(Clock::now() - echo_.sent.load()).count());
        std::memcpy(echo_.y.data(), in[0], pulse_bytes);
        ++echo_.received;
        echo_.received.notify_one();
        return 1;
    }

private:
    Echo& echo_;
};

void run_flowgraph(Echo& echo, const Filter& reference, Options options) {
    options.max_latency = 0;
    const auto top = gr::make_top_block("latency", false);
    const auto block = gr::pulsecomp::pulse_compressor::make(reference, samples, options);
    top->connect(gnuradio::make_block_sptr<Sender>(echo), 0, block, 0);
    top->connect(block, 0, gnuradio::make_block_sptr<Receiver>(echo), 0);
    top->run();
}

} // namespace

int main() {
    std::mt19937_64 random;
    const Filter reference(random_samples(1024, random));
    const std::vector<Sample> x = random_samples(samples, random);
    const std::vector<Sample> right = compress(x, reference);

    fmt::print("{:28}{:>8} {:6} {:>8} {:>8} {:>8} {:>8} {:>8}\n", "microseconds", "idle", "caller",
               "median", "p99", "worst", "first", "/ plain");
    for (const Pace pace : paces) {
        const double baseline = report("plain cuFFT loop", pace, plain_loop(pace, x), 0);
        for (const std::string_view mode : {"one launch", "resident", "cpu"}) {
            Options options;
            options.device = Device::parse(mode == "cpu" ? "cpu" : "cuda");
            options.resident = mode == "resident";
            options.on_fault = OnFault::stop;
            std::vector<Sample> y(samples);
            {
                Compressor compressor(reference, options);
                compressor(x.data(), {samples}, y.data()); // An array's plan needs its shape.
                report(mode, pace,
                       time_calls(pace, [&] { compressor(x.data(), {samples}, y.data()); }),
                       baseline);
            }
            check(y, right);

            if (!pace.sleeps) {
                continue; // A flowgraph's threads sleep whenever they have no input.
            }
            Echo echo{pace, x};
            run_flowgraph(echo, reference, options);
            check(echo.y, right);
            report(fmt::format("{}, in a flowgraph", mode), pace, echo.times, baseline);
        }
    }
}
