#include "diagnose/workloads.h"

#include "core/random_input.h"
#include "ops/compress/stream.h"
#include "ops/detect/stream.h"

#include <pulsecomp/doppler.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace pulsecomp {
namespace {

constexpr std::size_t most_array_samples = std::size_t{1} << 32;
/// So rare that no cell of noise lies on its threshold, where two right devices could disagree.
constexpr double rare_false_alarms = 1e-12;

/// An array of pulses, whose number is a multiple of `group`.
Shape pulses_for(const JobSizes& sizes, std::size_t group, std::size_t channels,
                 std::size_t bank = 1) {
    const std::size_t samples =
        sizes.samples_per_pulse.value_or(std::max<std::size_t>(3 * sizes.reference_length, 1024));
    check_size("the number of samples", samples, most_array_samples);
    const std::size_t asked =
        sizes.pulses.value_or(sizes.array_samples / bank / channels / samples);
    const std::size_t pulses = std::max<std::size_t>(asked / group, 1) * group;
    check_size("the number of pulses", pulses, most_array_samples / samples);
    return {samples, pulses, channels};
}

std::size_t values_in(const Shape& shape) {
    return shape.samples * shape.pulses * shape.channels;
}

const char* kind_of(const Reference& reference) {
    return reference.live() != nullptr ? "live" : "stored";
}

template <class Value>
std::vector<Value> room_for(const char* purpose, std::size_t count) {
    check_host_memory(purpose, count * sizeof(Value));
    return std::vector<Value>(count);
}

/// Compression with a stored reference or bank, or with a Live one.
class CompressionWorkload final : public Workload {
public:
    CompressionWorkload(bool live, const JobSizes& sizes, const Options& options,
                        std::uint64_t seed)
        : random_(seed), options_(options), continuous_(!live && !sizes.samples_per_pulse),
          reference_(live ? Reference(Live{sizes.reference_length}) : random_bank(sizes)),
          shape_(continuous_
                     ? stream_for(sizes)
                     : pulses_for(sizes, options.presum, options.channels, reference_.bank())),
          compressor_(reference_, options),
          input_(random_input(options.input_format, values_in(shape_), random_)) {
        if (live) {
            rows_ =
                random_input(options.input_format, shape_.pulses * reference_.length(), random_);
            shape_.references = {rows_.data(), shape_.pulses};
        }
        output_ = room_for<float>("the result", compressor_.output_count(shape_) *
                                                    size_of(options.output) / sizeof(float));
        compressor_.expect(UINT64_MAX);
    }

    std::string description() const override {
        return fmt::format("Compression of {} with a {} reference of {} samples",
                           continuous_ ? "a stream" : fmt::format("pulses of {}", shape_.samples),
                           kind_of(reference_), reference_.length());
    }
    std::size_t samples() const override { return shape_.samples * shape_.pulses; }
    void call() override { compressor_(input_.data(), shape_, output_.data()); }
    std::vector<float> result() override {
        std::ranges::fill(output_, NAN);
        call();
        return output_;
    }
    Stats stats() const override { return compressor_.stats(); }
    Streaming streaming() const override {
        auto cutter = std::make_unique<CompressionCutter>(
            reference_, options_, continuous_ ? std::nullopt : std::optional(shape_.samples));
        auto operation = cutter->first_operation();
        return {std::move(cutter), std::move(operation), options_};
    }

private:
    Filter random_bank(const JobSizes& sizes) {
        Filter filter(random_samples(sizes.bank * sizes.reference_length, random_));
        filter.bank = sizes.bank;
        return filter;
    }

    Shape stream_for(const JobSizes& sizes) const {
        return {std::max(sizes.array_samples / sizes.bank / options_.channels,
                         4 * sizes.reference_length),
                1, options_.channels};
    }

    std::mt19937_64 random_;
    Options options_;
    bool continuous_;
    Reference reference_;
    Shape shape_;
    Compressor compressor_;
    std::vector<std::byte> input_;
    std::vector<std::byte> rows_;
    std::vector<float> output_;
};

/// Range-Doppler maps and their search, on noise with one still target. Its reference is stored or
/// Live.
class DetectionWorkload final : public Workload {
public:
    DetectionWorkload(bool live, const JobSizes& sizes, const Options& options, std::uint64_t seed)
        : random_(seed), options_(without_output_options(options)),
          shape_(pulses_for(sizes, sizes.interval, options.channels)),
          input_(random_input(options.input_format, values_in(shape_), random_)),
          reference_(add_target(live, sizes.reference_length)),
          detector_(reference_, shape_.samples, sizes.interval, 1, pri(), search(), options_) {
        detector_.expect(UINT64_MAX);
    }

    std::string description() const override {
        return fmt::format(
            "Range-Doppler detection in {} pulses of {}, with a {} reference of {} samples",
            detector_.axes().pulses, shape_.samples, kind_of(reference_), reference_.length());
    }
    std::size_t samples() const override { return shape_.samples * shape_.pulses; }
    void call() override { detect(nullptr); }
    /// The maps, and then the power of the strongest target in each. A weaker one may be a sidelobe
    /// that lies on its threshold.
    std::vector<float> result() override {
        std::vector<float> values = room_for<float>("the maps", samples());
        for (const MapReport& report : detect(values.data())) {
            const auto strongest = std::ranges::max_element(report.targets, {}, &Detection::power);
            values.push_back(report.targets.empty() ? 0 : static_cast<float>(strongest->power));
        }
        return values;
    }
    Stats stats() const override { return detector_.stats(); }
    Streaming streaming() const override {
        auto cutter = std::make_unique<MapCutter>(
            reference_, shape_.samples, detector_.axes().pulses, 1, pri(), search(), options_);
        auto operation = cutter->plan(reference_);
        return {std::move(cutter), std::move(operation), options_, false};
    }

private:
    /// These options belong to compression alone.
    static Options without_output_options(Options options) {
        options.output = Output::complex;
        options.presum = 1;
        options.resident = false;
        return options;
    }

    static DopplerOptions search() {
        DopplerOptions doppler;
        doppler.cfar.pfa = rare_false_alarms;
        return doppler;
    }

    std::vector<MapReport> detect(float* maps) {
        return detector_(input_.data(), shape_.pulses, maps, 0, shape_.references);
    }

    double pri() const { return static_cast<double>(shape_.samples); }

    /// Copies the middle of the first pulse into all the others, and makes it the reference.
    Reference add_target(bool live, std::size_t length) {
        check_size("the reference's length within a pulse", length, shape_.samples);
        const std::size_t sample_bytes = size_of(options_.input_format);
        std::byte* const echo = &input_[(shape_.samples - length) / 2 * sample_bytes];
        for (std::size_t row = 1; row < shape_.pulses * shape_.channels; ++row) {
            std::memcpy(echo + row * shape_.samples * sample_bytes, echo, length * sample_bytes);
        }
        if (live) {
            for (std::size_t pulse = 0; pulse < shape_.pulses; ++pulse) {
                rows_.append_range(std::span(echo, length * sample_bytes));
            }
            shape_.references = {rows_.data(), shape_.pulses};
            return Live{length};
        }
        std::vector<Sample> taps(length);
        convert(options_.input_format, echo, length, taps.data());
        // Real samples need a complex reference, so each gains a little noise.
        std::ranges::transform(taps, random_samples(length, random_), taps.begin(),
                               [](Sample tap, Sample noise) { return tap + noise / 2.0F; });
        return Filter(std::move(taps));
    }

    std::mt19937_64 random_;
    Options options_;
    Shape shape_;
    std::vector<std::byte> input_;
    std::vector<std::byte> rows_;
    Reference reference_;
    PulseDoppler detector_;
};

/// CFAR alone, on maps of noise with a few targets in each.
class CfarWorkload final : public Workload {
public:
    CfarWorkload(const JobSizes& sizes, const Options& options, std::uint64_t seed)
        : shape_(pulses_for(sizes, sizes.interval, options.channels)),
          map_{sizes.interval, shape_.samples},
          cfar_(map_, {2, 2}, {4, 8}, {.pfa = rare_false_alarms}, {}, device_options(options)),
          power_(room_for<float>("the maps", values_in(shape_))) {
        constexpr std::size_t targets_in_a_map = 4;
        constexpr float target_power = 1000;
        std::mt19937_64 random(seed);
        std::exponential_distribution<float> noise;
        std::ranges::generate(power_, [&] { return noise(random); });
        for (std::size_t target = 0; target < targets_in_a_map * maps(); ++target) {
            power_[random() % power_.size()] += target_power;
        }
    }

    std::string description() const override {
        return fmt::format("CFAR alone on maps of {} by {} cells", map_.doppler, map_.range);
    }
    std::size_t samples() const override { return shape_.samples * shape_.pulses; }
    void call() override { cfar_(power_.data(), maps()); }
    std::vector<float> result() override {
        std::vector<float> values;
        for (const Detection& found : cfar_(power_.data(), maps())) {
            for (const double value : {found.doppler_bin, found.range_bin, found.power}) {
                values.push_back(static_cast<float>(value));
            }
        }
        return values;
    }
    Stats stats() const override { return cfar_.stats(); }

private:
    static Options device_options(const Options& given) {
        Options options;
        options.device = given.device;
        options.threads = given.threads;
        options.on_fault = given.on_fault;
        options.deadline = given.deadline;
        return options;
    }

    std::size_t maps() const { return power_.size() / (map_.doppler * map_.range); }

    Shape shape_;
    Cells map_;
    Cfar cfar_;
    std::vector<float> power_;
};

/// Makes a `Kind`, with `leading` before the sizes among its arguments.
template <class Kind>
auto maker(auto... leading) {
    return [=](const JobSizes& sizes, const Options& options, std::uint64_t seed) {
        return std::make_unique<Kind>(leading..., sizes, options, seed);
    };
}

} // namespace

const std::vector<WorkloadKind>& workload_kinds() {
    // A card compresses in one launch, fused, split, or with cuFFT.
    static const std::vector<WorkloadKind::SelfTest> each_compression{
        {{1000, 4096, 1}},
        {{1024, 3072, 100}},
        {{30'000, 200'000, 1}},
        {{1000, 50'000, 1}, Method::cufft}};
    // The Doppler transform has a kernel of its own for some numbers of pulses.
    static const std::vector<WorkloadKind::SelfTest> each_map{
        {{100, 512, 128}},
        {{.reference_length = 100, .samples_per_pulse = 300, .pulses = 50, .interval = 50}}};
    static const std::vector<WorkloadKind> kinds{
        {"compress", maker<CompressionWorkload>(false), each_compression},
        {"compress-live", maker<CompressionWorkload>(true), each_compression},
        {"detect", maker<DetectionWorkload>(false), each_map, true},
        {"detect-live", maker<DetectionWorkload>(true), each_map, true},
        {"cfar", maker<CfarWorkload>(), each_map, true}};
    return kinds;
}

double difference(std::span<const float> got, std::span<const float> right) {
    if (got.size() != right.size()) {
        return INFINITY;
    }
    return right.empty() ? 0 : relative_error(got, right);
}

} // namespace pulsecomp
