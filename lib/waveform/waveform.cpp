#include <pulsecomp/limits.h>
#include <pulsecomp/waveform.h>

#include "core/positive.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <stdexcept>

namespace pulsecomp {
namespace {

std::complex<double> phasor(double cycles) {
    return std::polar(1.0, 2 * std::numbers::pi * (cycles - std::round(cycles)));
}

std::string_view barker_signs(std::size_t length) {
    switch (length) {
    case 2: return "+-";
    case 3: return "++-";
    case 4: return "++-+";
    case 5: return "+++-+";
    case 7: return "+++--+-";
    case 11: return "+++---+--+-";
    case 13: return "+++++--++-+-+";
    default:
        throw std::invalid_argument(fmt::format(
            "there is no Barker code of length {}; choose from 2, 3, 4, 5, 7, 11, 13", length));
    }
}

} // namespace

std::vector<Sample> lfm(double bandwidth, double duration, double sample_rate, double center) {
    check_positive("sample_rate", sample_rate);
    if (!(std::abs(bandwidth) <= sample_rate)) {
        throw std::invalid_argument(
            fmt::format("bandwidth is {} Hz, but must not exceed the sample rate of {} Hz",
                        bandwidth, sample_rate));
    }
    const double highest = std::abs(center) + std::abs(bandwidth) / 2;
    if (!(highest <= sample_rate / 2 * (1 + 1e-12))) {
        throw std::invalid_argument(fmt::format(
            "with center {} Hz the sweep reaches {} Hz, but the samples hold only {} Hz to each "
            "side of 0; center is the frequency in the samples, not the radio's carrier",
            center, highest, sample_rate / 2));
    }
    const double count = std::nearbyint(duration * sample_rate);
    if (!(count >= 1 && count <= max_reference_length)) {
        throw std::invalid_argument(
            fmt::format("duration {} s is {} samples at {} Hz, but must be from 1 to {} samples",
                        duration, count, sample_rate, max_reference_length));
    }
    std::vector<Sample> sweep(static_cast<std::size_t>(count));
    for (std::size_t n = 0; n < sweep.size(); ++n) {
        const double time = (static_cast<double>(n) - (count - 1) / 2) / sample_rate;
        sweep[n] = Sample(phasor(bandwidth / duration * time * time / 2 + center * time));
    }
    return sweep;
}

std::vector<Sample> barker(std::size_t length, std::size_t samples_per_chip) {
    const std::string_view signs = barker_signs(length);
    check_size("samples_per_chip", samples_per_chip, max_reference_length / length);
    std::vector<Sample> code;
    for (const char sign : signs) {
        code.insert(code.end(), samples_per_chip, sign == '+' ? 1.0F : -1.0F);
    }
    return code;
}

Filter doppler_bank(const std::vector<Sample>& reference, const std::vector<double>& frequencies,
                    double sample_rate) {
    check_positive("sample_rate", sample_rate);
    Filter(reference).validate();
    check_size("the number of frequencies", frequencies.size(),
               max_filter_samples / reference.size());
    Filter bank;
    bank.bank = frequencies.size();
    bank.taps.reserve(reference.size() * frequencies.size());
    for (const double frequency : frequencies) {
        if (!std::isfinite(frequency)) {
            throw std::invalid_argument("frequencies must be finite");
        }
        for (std::size_t n = 0; n < reference.size(); ++n) {
            bank.taps.emplace_back(std::complex<double>(reference[n]) *
                                   phasor(frequency * static_cast<double>(n) / sample_rate));
        }
    }
    return bank;
}

} // namespace pulsecomp
