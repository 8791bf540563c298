#include "ops/detect/map_design.h"

#include "core/choice.h"
#include "core/positive.h"
#include "ops/compress/taps.h"
#include "ops/detect/map_runner.h"
#include "ops/detect/map_search.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

namespace pulsecomp {
namespace {

using std::numbers::pi;

/// The taps without calibration, whose job is to make each channel answer as these do.
backend::Taps plain_taps(const Filter& reference, Options options) {
    options.calibration.clear();
    return make_taps(reference, options);
}

/// The thresholds are for cells whose noise has no favoured phase.
void check_complex_noise(const backend::Taps& taps) {
    std::complex<double> squares;
    double energy = 0;
    for (const auto& tap : taps.values) {
        squares += tap * tap;
        energy += std::norm(tap);
    }
    if (std::abs(squares) > energy / 2) {
        throw std::invalid_argument(
            "real samples and a real reference give real cells, whose Doppler has no sign; use "
            "complex samples, or a reference on a carrier");
    }
}

} // namespace

Mti parse_mti(std::string_view text) {
    return parse_choice<Mti>(
        "mti", text,
        {{"none", Mti::none}, {"two_pulse", Mti::two_pulse}, {"three_pulse", Mti::three_pulse}});
}

double MapAxes::range(double bin) const {
    return wave_speed / 2 * (t0 + bin / sample_rate);
}

double MapAxes::doppler(double bin) const {
    const std::size_t zero = pulses / 2;
    return (bin - static_cast<double>(zero)) / (static_cast<double>(pulses) * pri);
}

double MapAxes::velocity(double bin) const {
    return doppler(bin) * wave_speed / (2 * carrier.value_or(NAN));
}

void MapAxes::validate() const {
    check_size("the number of Doppler cells", pulses, max_map_cells);
    check_size("the number of range cells", bins, max_map_cells);
    check_positive("sample_rate", sample_rate);
    check_positive("pri", pri);
    check_positive("carrier", carrier.value_or(1));
    check_positive("wave_speed", wave_speed);
    if (!std::isfinite(t0)) {
        throw std::invalid_argument(fmt::format("t0 is {}, but must be finite", t0));
    }
}

MapDesign::MapDesign(const Filter& reference, std::size_t samples_per_pulse, std::size_t pulses,
                     double sample_rate, double pri, DopplerOptions doppler, Options options)
    : doppler_(std::move(doppler)), options_(std::move(options)), samples_(samples_per_pulse) {
    check_size("samples_per_pulse", samples_, max_pulse_length);
    check_size("pulses", pulses, max_interval_pulses);
    check_size("max_detections", doppler_.max_detections, max_detections_cap);
    options_.validate();
    if (options_.presum != 1 || options_.output != Output::complex) {
        throw std::invalid_argument("presum and output do not apply to a range-Doppler map, which "
                                    "is the power of a coherent sum over its pulses");
    }
    check_whole_intervals(options_);
    if (doppler_.overlap >= pulses) {
        throw std::invalid_argument(fmt::format(
            "overlap is {}, but must be less than the {} pulses", doppler_.overlap, pulses));
    }
    gate_ = checked_gate(options_.gate, samples_);
    axes_ = {pulses,      gate_.stop - gate_.start, sample_rate,        pri,
             doppler_.t0, doppler_.carrier,         doppler_.wave_speed};
    axes_.validate();
    axes_.t0 += static_cast<double>(gate_.start) / sample_rate;
    check_size("the number of cells in a map", pulses * axes_.bins, max_map_cells);

    base_.rows = pulses;
    base_.columns = axes_.bins;
    base_.step = pulses - doppler_.overlap;
    base_.looks = doppler_.sum_channels ? options_.channels : 1;
    base_.groups = options_.channels / base_.looks;
    base_.threads = backend::cpu::thread_count(options_.threads);
    shape_doppler_filter();
    base_.cap = doppler_.detect ? std::min(doppler_.max_detections, base_.cells()) : 0;
    tuning_ = tune(reference);
}

void MapDesign::shape_doppler_filter() {
    canceller_ = doppler_.mti == Mti::none        ? std::vector<double>{1}
                 : doppler_.mti == Mti::two_pulse ? std::vector<double>{1, -1}
                                                  : std::vector<double>{1, -2, 1};
    if (base_.rows < canceller_.size()) {
        throw std::invalid_argument(fmt::format("this mti needs {} pulses, but an interval has {}",
                                                canceller_.size(), base_.rows));
    }
    const std::size_t length = base_.rows - canceller_.size() + 1;
    const Window& window = doppler_.doppler_window;
    if (window.kind == Window::Kind::custom && window.parameters.size() != length) {
        throw std::invalid_argument(
            fmt::format("doppler_window has {} weights, but needs {}: one for each pulse that the "
                        "canceller leaves",
                        window.parameters.size(), length));
    }
    // Doppler shows only between two pulses, and a taper leaves little but the middle of three.
    window_ =
        (length <= 3 && window.kind != Window::Kind::custom ? Window() : window).weights(length);

    const auto energy = [](const std::vector<double>& x) {
        return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    };
    // The canceller's gain is greatest at half the pulse rate.
    const double peak = std::ldexp(std::abs(std::reduce(window_.begin(), window_.end())),
                                   static_cast<int>(canceller_.size()) - 1);
    if (!(peak > 0)) {
        throw std::invalid_argument("the weights of doppler_window sum to 0");
    }
    const double scale = options_.normalize == Normalize::peak ? 1 / peak
                         : options_.normalize == Normalize::noise
                             ? 1 / std::sqrt(energy(window_) * energy(canceller_))
                             : 1;
    base_.canceller.assign(canceller_.begin(), canceller_.end());
    for (const double weight : window_) {
        base_.window.push_back(static_cast<float>(weight * scale));
    }
    doppler_fit_ = PeakFit([&](double cells) {
        const auto step = std::polar(1.0, -2 * pi * cells / static_cast<double>(base_.rows));
        return std::accumulate(window_.rbegin(), window_.rend(), std::complex<double>(),
                               [&](auto sum, double weight) { return sum * step + weight; });
    });
}

std::shared_ptr<const MapDesign::Tuning> MapDesign::tune(const Filter& given) const {
    const bool real =
        options_.input_format == InputFormat::rf32 || options_.input_format == InputFormat::ri16;
    // A real ping would leave real cells, whose Doppler has no sign.
    const Filter reference =
        real && doppler_.detect && is_real_bandpass(given) ? analytic(given) : given;
    if (reference.bank > 1) {
        throw std::invalid_argument(fmt::format(
            "a range-Doppler map takes one reference, not a bank of {}", reference.bank));
    }
    const backend::Taps all = make_taps(reference, options_);
    check_calibrated_channels(all, options_.channels);
    const TapRange useful = useful_taps(all, samples_, gate_);
    auto tuning = std::make_shared<Tuning>();
    tuning->taps = slice(all, useful);

    if (doppler_.detect) {
        const backend::Taps plain = plain_taps(reference, options_);
        if (real) {
            check_complex_noise(plain);
        }
        const RangeResponse response(reference, plain, base_.rows, samples_ - gate_.start);
        tuning->range_fit = response.peak_fit();
        tuning->coupling = response.coupling();

        const std::vector<Sample> taps(all.values.begin(), all.values.end());
        const MapSearch search(
            {{base_.rows, base_.columns},
             base_.looks,
             doppler_noise(canceller_, window_, static_cast<int>(base_.rows)),
             compressed_noise(taps, all.shape.count(), all.lead, samples_, gate_.start,
                              base_.columns),
             offset_power(taps, all.shape.count(), all.lead, samples_, gate_.start, base_.columns),
             response,
             window_,
             samples_ - gate_.start,
             axes_.pri * axes_.sample_rate,
             reference.cycle,
             real},
            doppler_);
        tuning->guard = search.guard;
        tuning->train = search.train;
        tuning->thresholds = search.thresholds;
    }
    return tuning;
}

backend::MapPlan MapDesign::plan(const Tuning& tuning, std::size_t intervals,
                                 std::size_t slots) const {
    backend::MapPlan plan = base_;
    plan.intervals = intervals;
    plan.slots = slots;
    plan.thresholds = tuning.thresholds;
    plan.compress = make_plan(tuning.taps.shape, options_, plan.columns);
    plan.compress->overhang = samples_ - gate_.stop + tuning.taps.lead;
    plan.compress->channels = options_.channels;
    plan.compress->rows = plan.pulses_in(intervals);
    plan.compress->slots = slots;
    return plan;
}

void MapDesign::describe(const backend::Taps& taps, std::size_t intervals,
                         std::uint64_t first_pulse, backend::Batch& batch) const {
    batch.pulses = base_.pulses_in(intervals);
    const auto start =
        static_cast<std::int64_t>(gate_.start) - static_cast<std::int64_t>(taps.lead);
    const backend::Extent read = backend::extent(start, base_.columns, taps.shape.length, samples_);
    batch.stride = samples_;
    batch.samples = read.count;
    batch.start = start - static_cast<std::int64_t>(read.first);
    batch.bins = base_.columns;
    for (const void*& in : batch.in) {
        in = static_cast<const std::byte*>(in) + read.first * size_of(options_.input_format);
    }
    batch.turns.resize(taps.shape.cycle > 1 ? batch.pulses : 0);
    for (std::uint32_t& turn : batch.turns) {
        turn = static_cast<std::uint32_t>(first_pulse++ % taps.shape.cycle);
    }
}

MapAxes MapDesign::axes_for(const PulseFacts& pulse) const {
    MapAxes axes = axes_;
    axes.sample_rate = pulse.sample_rate;
    axes.t0 = doppler_.t0 + pulse.t0 + static_cast<double>(gate_.start) / pulse.sample_rate;
    axes.carrier = doppler_.carrier ? doppler_.carrier : pulse.frequency;
    return axes;
}

std::size_t MapDesign::intervals(std::size_t pulses) const {
    return pulses < base_.rows ? 0 : (pulses - base_.rows) / base_.step + 1;
}

MapReport MapDesign::read(const backend::Report& report, const Tuning& tuning,
                          const MapAxes& axes) const {
    MapReport result;
    // One pulse fills all rows alike.
    const bool has_doppler = std::ranges::count_if(window_, [](double x) { return x != 0; }) > 1;
    for (const backend::Hit& hit : sorted_hits(report, base_)) {
        // An echo that the pulse's end has cut this short no longer has the known shape.
        constexpr float cut_short = 1.15F;
        const backend::Thresholds& thresholds = *tuning.thresholds;
        const bool whole =
            thresholds.tables[thresholds.vetting->whole_weights + hit.cell % base_.columns] <
            cut_short;
        const bool group = doppler_.cfar.group;
        const Beside beside = range_neighbours(hit);
        const Detection found =
            to_detection(hit, base_, 1, group ? doppler_fit_.offset(doppler_neighbours(hit)) : 0,
                         !group  ? 0
                         : whole ? tuning.range_fit.offset(beside)
                                 : PeakFit().offset(beside));
        const double row = has_doppler ? found.doppler_bin : NAN;
        const double hertz = axes.doppler(row);
        const double moved = has_doppler ? tuning.coupling * 2 * pi * hertz / axes.sample_rate : 0;
        result.targets.push_back(
            {found, axes.range(found.range_bin - moved), hertz, axes.velocity(row)});
    }
    // Below this, noise 60 dB under the brightest cell has no power that single precision can hold.
    constexpr float faintest = 1e-32F;
    const auto brightest = std::bit_cast<float>(report.brightest & -backend::segment_columns);
    const bool in_range = brightest == 0 || (brightest > faintest && std::isfinite(brightest));
    result.lost_pulses = in_range ? report.lost_pulses : base_.rows;
    result.dropped = report.found - result.targets.size();
    return result;
}

} // namespace pulsecomp
