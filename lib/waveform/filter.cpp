#include <pulsecomp/filter.h>
#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp {
namespace {

void check_rows(std::string_view name, const std::vector<Sample>& samples, std::size_t rows) {
    if (samples.size() % rows != 0) {
        throw std::invalid_argument(fmt::format(
            "{} has {} samples, which do not make {} equal rows", name, samples.size(), rows));
    }
    const std::size_t length = samples.size() / rows;
    check_size(fmt::format("the {}'s length", name), length, max_reference_length);
    check_size(fmt::format("the {}'s size over all its rows", name), samples.size(),
               max_filter_samples);
    for (std::size_t row = 0; row < rows; ++row) {
        const Sample* first = &samples[row * length];
        const auto label = [&] {
            return rows == 1 ? std::string(name) : fmt::format("{} {}", name, row);
        };
        const Sample* bad = std::find_if(first, first + length, [](Sample x) {
            return !std::isfinite(x.real()) || !std::isfinite(x.imag());
        });
        if (bad != first + length) {
            throw std::invalid_argument(
                fmt::format("{} is not finite at sample {}", label(), bad - first));
        }
        if (std::all_of(first, first + length, [](Sample x) { return x == Sample(); })) {
            throw std::invalid_argument(fmt::format("{} is all zero", label()));
        }
    }
}

void check_phases(const std::vector<Sample>& phases, std::size_t cycle) {
    check_size("the number of phases", phases.size(), max_filter_samples);
    if (phases.size() % cycle != 0) {
        throw std::invalid_argument(fmt::format(
            "there are {} phases, which is no multiple of the cycle of {}", phases.size(), cycle));
    }
    const auto bad = std::ranges::find_if(
        phases, [](Sample phase) { return !(std::abs(std::norm(phase) - 1) < 1e-6F); });
    if (bad != phases.end()) {
        throw std::invalid_argument(
            fmt::format("phase {} must be finite, with a magnitude of 1", bad - phases.begin()));
    }
}

} // namespace

void Filter::validate() const {
    if (taps.empty()) {
        throw std::invalid_argument("reference is empty");
    }
    check_size("the bank's size", bank, taps.size());
    check_size("the cycle's size", cycle, taps.size());
    check_rows("reference", taps, bank * cycle);
    if (lead >= length()) {
        throw std::invalid_argument(fmt::format(
            "lead is {}, but must be below the reference's length of {}", lead, length()));
    }
    if (!waveform.empty()) {
        check_rows("waveform", waveform, bank * cycle);
    }
    if (!phases.empty()) {
        check_phases(phases, cycle);
    }
}

} // namespace pulsecomp
