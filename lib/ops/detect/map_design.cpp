#include "ops/detect/map_design.h"

#include "core/choice.h"
#include "core/positive.h"
#include "ops/cfar/map_job.h"
#include "ops/detect/live_waveform.h"
#include "ops/detect/map_search.h"
#include "waveform/exact.h"

#include <pulsecomp/analytic.h>
#include <pulsecomp/limits.h>

#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <ranges>

namespace pulsecomp {
namespace {

using std::numbers::pi;

/// `filter` as a plain cycle, with a reference for each of its phases.
Filter with_phases_applied(const Filter& filter) {
    const auto expand = [&](const std::vector<Sample>& rows) {
        const std::size_t length = rows.size() / filter.cycle;
        std::vector<Sample> expanded;
        for (std::size_t n = 0; n < filter.period() * length; ++n) {
            expanded.push_back(rows[n % rows.size()] * filter.phases[n / length]);
        }
        return expanded;
    };
    Filter result(expand(filter.taps));
    result.waveform = expand(filter.waveform);
    result.cycle = filter.period();
    result.lead = filter.lead;
    return result;
}

/// A chirp that sweeps the whole band.
Filter full_sweep(std::size_t length) {
    Filter sweep;
    for (std::size_t n = 0; n < length; ++n) {
        sweep.taps.emplace_back(backend::share_of_turn(n * (n + length), 2 * length));
    }
    return sweep;
}

/// A filter that doubles the positive frequencies and stops the negative ones, but for those within
/// about a third of `gap` cycles a sample of 0 or of half the sample rate. Its middle tap is at no
/// delay, and it has no more than `most_reach` to each side unless that is very few.
exact::Signal analytic_shaping(double gap, std::size_t most_reach, double gain) {
    const auto reach = static_cast<std::size_t>(
        std::max(16.0, std::min(3 / gap, static_cast<double>(most_reach))));
    exact::Signal shaping(2 * reach + 1);
    shaping[reach] = gain;
    for (std::size_t n = 1; n <= reach; n += 2) {
        const double angle = pi * static_cast<double>(n) / static_cast<double>(reach + 1);
        const double blackman = 0.42 + 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
        shaping[reach + n] = {0, gain * blackman * 2 / (pi * static_cast<double>(n))};
        shaping[reach - n] = -shaping[reach + n];
    }
    return shaping;
}

/// What a Live reference does with real `pulses` as its rows, `window` and analytic_shaping(), as a
/// stored filter that needs no window.
Filter shaped(const Filter& pulses, const Window& window, const exact::Signal& shaping) {
    const std::size_t length = pulses.length() + shaping.size() - 1;
    const std::size_t size = exact::padded_size(length);
    const exact::Signal response = exact::spectrum_of(shaping, size);
    Filter result = analytic(pulses);
    result.lead = shaping.size() / 2;
    result.taps.clear();
    for (const auto row : windowed_taps(pulses, window) | std::views::chunk(pulses.length())) {
        exact::Signal spectrum = exact::spectrum_of({row.begin(), row.end()}, size);
        std::ranges::transform(spectrum, response, spectrum.begin(), std::multiplies());
        for (const exact::Value tap :
             exact::signal_of(std::move(spectrum)) | std::views::take(length)) {
            result.taps.emplace_back(tap);
        }
    }
    return result;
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

/// Whether `hit` may be only the smear of another of the sorted `hits` at its range. A smear has up
/// to `share` of its echo's power.
bool is_smear(const backend::Hit& hit, std::span<const backend::Hit> hits, double share,
              const MapTuning& tuning, std::size_t columns) {
    const auto column = [&](const backend::Hit& of) {
        return static_cast<double>(of.cell % columns);
    };
    // A canceller shapes a smear as it does noise.
    const auto weighted = [&](const backend::Hit& of) {
        return static_cast<double>(of.power) * tuning.thresholds->row_weights[of.cell / columns];
    };
    // Noise may add its own amplitude to a smear's.
    const double least = weighted(hit) * std::pow(1 - 1 / std::sqrt(std::max(hit.ratio, 4.0F)), 2);
    return std::any_of(std::ranges::lower_bound(hits, column(hit) - tuning.resolution, {}, column),
                       std::ranges::upper_bound(hits, column(hit) + tuning.resolution, {}, column),
                       [&](const backend::Hit& other) {
                           return weighted(hit) < weighted(other) &&
                                  least < share * weighted(other);
                       });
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

MapDesign::MapDesign(std::size_t samples_per_pulse, std::size_t pulses, double sample_rate,
                     double pri, DopplerOptions doppler, Options options)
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
    base_.method = options_.method;
    base_.threads = backend::cpu::thread_count(options_.threads);
    shape_doppler_filter();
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

    shows_doppler_ = std::ranges::count_if(window_, [](double x) { return x != 0; }) > 1;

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

MapTuningPtr MapDesign::tune(const Filter& given) const {
    if (given.bank > 1) {
        throw std::invalid_argument(
            fmt::format("a range-Doppler map takes one reference, not a bank of {}", given.bank));
    }
    // A real ping would leave real cells, whose Doppler has no sign.
    std::optional<Filter> one_sided;
    if (real_input() && doppler_.detect && is_real_bandpass(given)) {
        one_sided = analytic(given);
    }
    const Filter& reference = one_sided ? *one_sided : given;
    const backend::Taps all = make_taps(reference, options_);
    check_calibrated_channels(all, options_.channels);
    MapTuning tuning{
        std::make_shared<backend::Taps>(slice(all, useful_taps(all, samples_, gate_)))};
    if (!doppler_.detect) {
        return std::make_shared<MapTuning>(std::move(tuning));
    }
    // A pulse's phase cancels in its own echo, but is doubled in the mirror image that real samples
    // hold. So only there does a short cycle of phases leave traces.
    if (real_input() && !reference.phases.empty() && reference.period() <= most_harmonics) {
        const Filter pulses = with_phases_applied(reference);
        add_detection(tuning, pulses, make_taps(pulses, options_), options_, pulses.cycle);
    } else {
        add_detection(tuning, reference, all, options_, reference.cycle);
    }
    return std::make_shared<MapTuning>(std::move(tuning));
}

MapTuningPtr MapDesign::tune(const Live& live, const LiveWaveform* waveform) const {
    backend::Taps taps = make_live_taps(live, options_);
    check_calibrated_channels(taps, options_.channels);
    MapTuning tuning;
    if (doppler_.detect) {
        Filter pulses = waveform != nullptr ? waveform->examples() : full_sweep(live.length);
        const std::size_t period = waveform != nullptr ? waveform->period() : 1;
        Options options = options_;
        // Rows that never repeat may be only the loopback's noise, and must not end a stream.
        if (real_input() && waveform != nullptr &&
            (is_real_bandpass(pulses) || (!waveform->repeats() && is_real(taps.live->format)))) {
            const double gain = options_.normalize == Normalize::noise ? std::sqrt(0.5) : 1;
            exact::Signal shaping = analytic_shaping(waveform->band_gap(), live.length, gain);
            pulses = shaped(pulses, std::exchange(options.window, {}), shaping);
            taps = make_live_taps(live, options_, std::move(shaping), pulses.lead);
        }
        add_detection(tuning, pulses, make_taps(pulses, options), options, period,
                      waveform != nullptr ? waveform->fewest_samples() : 0);
    }
    tuning.taps = std::make_shared<backend::Taps>(std::move(taps));
    return std::make_shared<MapTuning>(std::move(tuning));
}

/// `taps` are what `options` make of `pulses`. `period` is as in RangeResponse, and
/// `fewest_samples` as in LiveWaveform.
void MapDesign::add_detection(MapTuning& tuning, const Filter& pulses, const backend::Taps& taps,
                              const Options& options, std::size_t period,
                              std::size_t fewest_samples) const {
    // The calibration's job is to make each channel answer as the taps without it do.
    std::optional<backend::Taps> uncalibrated;
    if (!options.calibration.empty()) {
        Options without = options;
        without.calibration.clear();
        uncalibrated = make_taps(pulses, without);
    }
    const backend::Taps& plain = uncalibrated ? *uncalibrated : taps;
    if (real_input()) {
        check_complex_noise(plain);
    }
    const RangeResponse response(pulses, plain, period, base_.rows, samples_ - gate_.start);
    // Columns whose noise is unknown are not searched, unless that would leave too few.
    RangeNoise noise = range_noise(taps, samples_, gate_);
    for (std::size_t column = ceil_div(base_.columns, 2); column < base_.columns; ++column) {
        if (gate_.start + column + std::max(fewest_samples, response.fewest_samples()) > samples_) {
            noise.power[column] = 0;
        }
    }
    const MapSearch search(
        {.shape = {base_.rows, base_.columns},
         .looks = base_.looks,
         .doppler_noise = doppler_noise(canceller_, window_, static_cast<int>(base_.rows)),
         .range_noise = std::move(noise),
         .range = response,
         .doppler_window = window_,
         .samples = samples_ - gate_.start,
         .samples_in_pri = axes_.pri * axes_.sample_rate,
         .real_samples = real_input()},
        doppler_);
    tuning.resolution = response.resolution();
    tuning.range_fit = response.peak_fit();
    tuning.coupling = response.coupling();
    tuning.guard = search.guard;
    tuning.train = search.train;
    tuning.thresholds = search.thresholds;
    tuning.cap = std::min(doppler_.max_detections, base_.cells());
}

backend::OperationPtr MapDesign::plan(MapTuningPtr tuning, std::size_t intervals, std::size_t slots,
                                      bool thorough) const {
    backend::CompressPlan compress = make_plan(*tuning->taps, options_, base_.columns);
    compress.overhang = samples_ - gate_.stop + tuning->taps->lead;
    compress.channels = options_.channels;
    compress.slots = slots;
    backend::DopplerPlan doppler = base_;
    doppler.intervals = intervals;
    doppler.thorough = thorough;
    return std::make_shared<backend::MapOperation>(compress, doppler, std::move(tuning));
}

void MapDesign::describe(const backend::MapOperation& operation, const Input& input,
                         std::size_t intervals, backend::Batch& batch) const {
    operation.size_batch(intervals, batch);
    batch.first_pulse = input.first_pulse;
    const std::size_t pulses = base_.pulses_in(intervals);
    const std::int64_t start = static_cast<std::int64_t>(gate_.start) -
                               static_cast<std::int64_t>(operation.tuning->taps->lead);
    describe_pulses(operation.compress, input.channels, pulses, samples_, start, batch);
    if (operation.compress.live) {
        describe_references(operation.compress, input.references, pulses, batch);
        for (auto misfire = std::ranges::lower_bound(input.misfires, input.first_row);
             misfire != input.misfires.end() && *misfire < input.first_row + pulses; ++misfire) {
            batch.discarded.push_back(*misfire - input.first_row);
        }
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

TargetDetection MapDesign::locate(const backend::Hit& hit, const MapTuning& tuning,
                                  const MapAxes& axes) const {
    // An echo that the pulse's end has cut this short no longer has the known shape.
    constexpr float cut_short = 1.15F;
    const backend::Thresholds& thresholds = *tuning.thresholds;
    const bool whole =
        thresholds.tables[thresholds.vetting->whole_weights + hit.cell % base_.columns] < cut_short;
    const bool group = doppler_.cfar.group;
    const Beside beside = range_neighbours(hit);
    const Detection found =
        to_detection(hit, base_, 1, group ? doppler_fit_.offset(doppler_neighbours(hit)) : 0,
                     !group  ? 0
                     : whole ? tuning.range_fit.offset(beside)
                             : PeakFit().offset(beside));
    const double row = shows_doppler_ ? found.doppler_bin : NAN;
    const double hertz = axes.doppler(row);
    const double moved = shows_doppler_ ? tuning.coupling * 2 * pi * hertz / axes.sample_rate : 0;
    return {found, axes.range(found.range_bin - moved), hertz, axes.velocity(row)};
}

/// For each pulse of one map, whether it may lack an echo: it is `damaged`, its samples are all
/// zero or not finite, or its Live reference is unusable.
std::vector<bool> MapDesign::absent_pulses(const backend::MapOperation& operation,
                                           const backend::Batch& batch, std::size_t interval,
                                           std::size_t group, std::span<const std::size_t> damaged,
                                           std::optional<CudaStream> stream) const {
    const auto is_blank = [](const auto& samples) {
        return std::ranges::none_of(samples, [](Sample x) { return std::isnormal(std::abs(x)); });
    };
    const backend::Rows& pulses = batch[backend::port::pulses];
    const std::size_t first = interval * step();
    std::vector<bool> absent(base_.rows);
    for (std::size_t pulse = 0; operation.compress.live && pulse < base_.rows; ++pulse) {
        absent[pulse] = is_lost(batch, first + pulse);
    }
    for (const std::size_t pulse : damaged) {
        absent[pulse] = true;
    }
    for (std::size_t look = 0; look < base_.looks; ++look) {
        const RowRun run = RowRun{pulses.data(group * base_.looks + look), pulses.count,
                                  pulses.stride, options_.input_format, stream}
                               .part(first, base_.rows);
        // A few samples from its middle settle almost every pulse.
        const std::size_t few = std::min(8UZ, ceil_div(pulses.length, 2));
        const std::vector<Sample> middles = run.samples({pulses.length / 2, few});
        for (std::size_t pulse = 0; pulse < base_.rows; ++pulse) {
            absent[pulse] =
                absent[pulse] || (is_blank(std::span(middles).subspan(pulse * few, few)) &&
                                  is_blank(run.part(pulse, 1).samples({0, pulses.length})));
        }
    }
    return absent;
}

/// The most that an interval's `absent` pulses put in another row, as a share of an echo's power.
double MapDesign::smear(const std::vector<bool>& absent) const {
    double kept = 0;
    double lost = 0;
    double lost_squares = 0;
    for (std::size_t pulse = 0; pulse < base_.rows; ++pulse) {
        const std::size_t earliest = pulse - std::min(pulse, canceller_.size() - 1);
        const double weight = std::max(std::abs(window_[earliest]),
                                       std::abs(window_[std::min(pulse, window_.size() - 1)]));
        if (absent[pulse]) {
            lost += weight;
            lost_squares += weight * weight;
        } else {
            kept += weight;
        }
    }
    // A few lost pulses may add in phase, while many add as noise does.
    const double most = std::min(lost * lost, -std::log(doppler_.cfar.pfa) * lost_squares);
    // The echo may lie between rows, where its peak is lower.
    constexpr double margin = 2;
    return std::min(1.0, margin * most / (kept * kept));
}

std::vector<MapReport> MapDesign::read(const backend::MapOperation& operation,
                                       const backend::Batch& batch, std::size_t interval,
                                       const MapAxes& axes, std::span<const std::size_t> damaged,
                                       std::optional<CudaStream> stream) const {
    if (!operation.cfar) {
        return {};
    }
    const std::size_t lost = count_lost(batch, interval * step(), interval * step() + base_.rows);
    std::vector<MapReport> results(groups());
    for (std::size_t group = 0; group < groups(); ++group) {
        const backend::Report& report =
            operation.cfar->report(batch, group * base_.intervals_in(batch) + interval);
        MapReport& result = results[group];
        result.channel = group;
        const std::vector<backend::Hit> hits = sorted_hits(report, *operation.cfar);
        // A short interval has too few rows for the vetting to measure a smear. The pulses are
        // looked at only where one is possible.
        const auto within = [&](double share, const backend::Hit& hit) {
            return is_smear(hit, hits, share, *operation.tuning, base_.columns);
        };
        const double share =
            doppler_.cfar.group && std::ranges::any_of(hits, std::bind_front(within, 1))
                ? smear(absent_pulses(operation, batch, interval, group, damaged, stream))
                : 0;
        for (const backend::Hit& hit : hits) {
            if (share == 0 || !within(share, hit)) {
                result.targets.push_back(locate(hit, *operation.tuning, axes));
            }
        }
        result.dropped = report.found - hits.size();
        // Below this, single precision cannot hold noise that is 60 dB under the brightest cell.
        constexpr float faintest = 1e-32F;
        const auto brightest = std::bit_cast<float>(report.brightest & -backend::segment_columns);
        const bool in_range = brightest == 0 || (brightest > faintest && std::isfinite(brightest));
        for (std::size_t pulse = 0; (lost > 0 || !in_range) && pulse < base_.rows; ++pulse) {
            if (!in_range || is_lost(batch, interval * step() + pulse)) {
                result.lost.push_back(pulse);
            }
        }
        result.lost_pulses = result.lost.size();
    }
    return results;
}

} // namespace pulsecomp
