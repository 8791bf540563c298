#include "ops/detect/misfire_screen.h"

#include <cmath>
#include <ranges>

namespace pulsecomp {
namespace {

/// A misfire has less than this share of a transmission's energy.
constexpr double misfire_share = 1.0 / 8;
/// The same where the transmissions look like noise too, so that only its level betrays it.
constexpr double dropout_share = 1.0 / 30;
/// The samples of each row that it reads while nothing is amiss.
constexpr std::size_t probed_samples = 32;
/// The most intervals that it probes at once.
constexpr std::size_t probed_intervals = 256;
/// After this many misfires in a row, an interval of faint noise may be a new waveform.
constexpr std::size_t longest_outage = 256;

/// One of the stronger `rows`, but not the strongest of many, which may be a glitch.
template <class Row>
Row strong_one(std::vector<Row> rows) {
    const auto chosen = rows.begin() + std::ssize(rows) / 8;
    std::ranges::nth_element(rows, chosen, std::greater(), &Row::energy);
    return *chosen;
}

} // namespace

void MisfireScreen::judge(const RowRun& run) {
    const std::uint64_t end = run.first_pulse + run.rows;
    const auto interval_at = [&](std::uint64_t first) {
        return run.part(first - run.first_pulse, pulses_);
    };
    std::uint64_t first = run.first_pulse;
    while (first + pulses_ <= std::min(judged_, end)) {
        first += step_;
    }
    for (; first + pulses_ <= end && recent_.empty(); first += step_) {
        examine(interval_at(first));
    }
    // Most intervals are passed at a glance, since their rows are all about as strong as before in
    // the stretch where a transmission is loudest.
    while (first + pulses_ <= end) {
        const backend::Extent stretch = loudest_stretch();
        const std::uint64_t probed = first;
        const std::uint64_t until = std::min(end, first + pulses_ + (probed_intervals - 1) * step_);
        const std::vector<Sample> probes =
            run.part(first - run.first_pulse, until - first).samples(stretch);
        for (; first + pulses_ <= until; first += step_) {
            const double usual =
                energy_of(std::span(recent_).subspan(stretch.first, stretch.count));
            const auto is_usual = [&](std::uint64_t pulse) {
                const double energy = energy_of(
                    std::span(probes).subspan((pulse - probed) * stretch.count, stretch.count));
                return energy > misfire_share * usual && misfire_share * energy < usual;
            };
            if (std::ranges::all_of(std::views::iota(std::max(first, judged_), first + pulses_),
                                    is_usual)) {
                judged_ = first + pulses_;
                in_a_row_ = 0;
            } else {
                examine(interval_at(first));
            }
        }
    }
}

backend::Extent MisfireScreen::loudest_stretch() const {
    const std::size_t count = std::min(probed_samples, recent_.size());
    const auto starts =
        std::views::iota(0UZ, recent_.size() - count + 1) | std::views::stride(ceil_div(count, 2));
    const auto energy_from = [&](std::size_t start) {
        return energy_of(std::span(recent_).subspan(start, count));
    };
    return {std::ranges::max(starts, {}, energy_from), count};
}

/// Judges an interval by the whole of its rows.
void MisfireScreen::examine(const RowRun& interval) {
    const std::uint64_t unseen = std::exchange(judged_, interval.first_pulse + pulses_);
    const std::vector<Sample> samples = interval.samples({0, interval.length});
    std::vector<Row> rows;
    for (std::size_t number = 0; number < pulses_; ++number) {
        const auto row = std::span(samples).subspan(number * interval.length, interval.length);
        // The compression step itself loses a row that is all zero or not finite.
        if (const double energy = energy_of(row); std::isnormal(energy)) {
            rows.push_back({number, row, energy});
        }
    }
    if (rows.empty()) {
        return;
    }
    Row standard = strong_one(rows);
    if (const double energy = energy_of(recent_);
        energy > standard.energy && in_a_row_ < longest_outage) {
        standard = {0, recent_, energy};
    }

    const bool sends_noise = looks_like_noise(standard.samples);
    const std::vector<std::size_t> dropped =
        sends_noise ? dropouts(rows, standard) : std::vector<std::size_t>();
    std::vector<Row> sent;
    for (const Row& row : rows) {
        const std::uint64_t pulse = interval.first_pulse + row.number;
        const bool faint = sends_noise ? std::ranges::binary_search(dropped, row.number)
                                       : row.energy < misfire_share * standard.energy;
        if (pulse >= unseen && faint && is_noise(row, standard)) {
            misfires_.push_back(pulse);
            ++in_a_row_;
        } else if (!std::ranges::binary_search(misfires_, pulse)) {
            sent.push_back(row);
            in_a_row_ = 0;
        }
    }
    if (!sent.empty()) {
        recent_.assign_range(strong_one(std::move(sent)).samples);
    }
}

/// Whether `row` shows neither a pulse of its own nor a faint copy of `standard`.
bool MisfireScreen::is_noise(const Row& row, const Row& standard) {
    if (!looks_like_noise(row.samples)) {
        return false;
    }
    const std::size_t length = row.samples.size();
    const PulseMatcher& matcher = matcher_ ? *matcher_ : matcher_.emplace(length);
    const auto spectrum_of = [&](const Row& of) {
        const auto scaled = [&](std::complex<double> x) {
            return Sample(x / std::sqrt(of.energy));
        };
        return matcher.spectrum_of(
            std::vector(std::from_range, of.samples | std::views::transform(scaled)));
    };
    // The shorter a row of noise is, the more it can resemble a pulse by chance.
    const double by_chance = std::clamp(std::sqrt(60 / static_cast<double>(length)), 0.2, 0.8);
    return matcher.likeness(spectrum_of(row), spectrum_of(standard)) < by_chance;
}

/// The numbers of the rows at which the level falls abruptly, briefly and seldom. A change of gain
/// lasts, a taper is gradual, and a pattern of levels is frequent.
std::vector<std::size_t> MisfireScreen::dropouts(std::span<const Row> rows,
                                                 const Row& standard) const {
    const auto is_faint = [&](const Row& row) {
        return row.energy < dropout_share * standard.energy;
    };
    std::vector<std::size_t> numbers;
    for (auto first = rows.begin();
         (first = std::find_if(first, rows.end(), is_faint)) != rows.end();) {
        const auto end = std::find_if_not(first, rows.end(), is_faint);
        const std::span dip(first, end);
        const double unknown = dip.size() == 1 ? INFINITY : 0;
        const double before = first != rows.begin() ? std::prev(first)->energy
                              : recent_.empty()     ? unknown
                                                    : energy_of(recent_);
        const double after = end != rows.end() ? end->energy : unknown;
        if (std::ranges::max(dip, {}, &Row::energy).energy <
            dropout_share * std::min(before, after)) {
            numbers.append_range(dip | std::views::transform(&Row::number));
        }
        first = end;
    }
    if (4 * numbers.size() > pulses_) {
        numbers.clear();
    }
    return numbers;
}

void MisfireScreen::forget_before(std::uint64_t pulse) {
    misfires_.erase(misfires_.begin(), std::ranges::lower_bound(misfires_, pulse));
}

void MisfireScreen::restart() {
    misfires_.clear();
    judged_ = 0;
}

} // namespace pulsecomp
