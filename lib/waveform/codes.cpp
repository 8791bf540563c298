#include <pulsecomp/codes.h>

#include "waveform/exact.h"

#include <pulsecomp/limits.h>
#include <pulsecomp/waveform.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <stdexcept>

namespace pulsecomp {
namespace {

void check_code_size(std::size_t length, std::size_t samples_per_chip) {
    check_size("length", length, max_reference_length);
    check_size("samples_per_chip", samples_per_chip, max_reference_length / length);
}

/// A code whose chip n has the phase `numerator(n) / denominator` turns. Whole numbers keep the
/// phase exact in a long code.
template <class Numerator>
std::vector<Sample> phase_code(std::size_t length, std::size_t samples_per_chip,
                               std::size_t denominator, Numerator numerator) {
    check_code_size(length, samples_per_chip);
    const auto turn = static_cast<std::int64_t>(denominator);
    std::vector<Sample> code;
    code.reserve(length * samples_per_chip);
    for (std::int64_t n = 0; n < static_cast<std::int64_t>(length); ++n) {
        const std::int64_t part = numerator(n) % turn;
        const Sample chip(2 * std::abs(part) == turn ? -1.0
                                                     : exact::phasor(static_cast<double>(part) /
                                                                     static_cast<double>(turn)));
        code.insert(code.end(), samples_per_chip, chip);
    }
    return code;
}

/// The side of a square code, which is a multiple of `step`.
std::int64_t code_side(std::string_view name, std::size_t length, std::size_t step = 1) {
    check_size("length", length, max_reference_length);
    const std::size_t side = static_cast<std::size_t>(std::sqrt(length)) / step * step;
    if (side * side != length) {
        throw std::invalid_argument(
            fmt::format("the length of a {} code is {} square, such as {}, and not {}", name,
                        step == 1 ? "a" : "an even", (side + step) * (side + step), length));
    }
    return static_cast<std::int64_t>(side);
}

} // namespace

std::vector<Sample> nlfm(double bandwidth, double duration, double sample_rate,
                         const Window& shape) {
    std::vector<Sample> pulse = lfm(bandwidth, duration, sample_rate); // checks and sizes it
    constexpr std::size_t named_cells = 4096;
    std::vector<double> dwell = exact::shape_of(shape, named_cells);
    const double total = std::accumulate(dwell.begin(), dwell.end(), 0.0);
    const auto samples = static_cast<double>(pulse.size());
    for (double& weight : dwell) {
        if (!(total > 0) || weight < -1e-9 * total) {
            throw std::invalid_argument(
                "shape is a power spectrum, so it cannot be negative or all zero");
        }
        weight = std::max(weight / total, 0.0) * samples;
    }

    // The sweep crosses each cell of the band at a steady rate, in `dwell` samples. Frequencies
    // are in turns a sample.
    const double band = bandwidth / sample_rate * samples / (duration * sample_rate);
    const double width = band / static_cast<double>(dwell.size());
    std::size_t cell = 0;
    double entered = 0;
    double phase = 0;
    const auto turns_at = [&](double time) {
        const auto lowest = [&] { return static_cast<double>(cell) * width - band / 2; };
        for (; time >= entered + dwell[cell]; entered += dwell[cell++]) {
            phase += (lowest() + width / 2) * dwell[cell];
        }
        const double spent = time - entered;
        return phase + (lowest() + width / 2 * spent / dwell[cell]) * spent;
    };
    const double at_middle = turns_at(samples / 2);
    cell = 0;
    entered = 0;
    phase = -at_middle;
    for (std::size_t n = 0; n < pulse.size(); ++n) {
        pulse[n] = Sample(exact::phasor(turns_at(static_cast<double>(n) + 0.5)));
    }
    return pulse;
}

std::vector<Sample> frank(std::size_t length, std::size_t samples_per_chip) {
    const std::int64_t m = code_side("Frank", length);
    return phase_code(length, samples_per_chip, m, [m](std::int64_t n) { return n / m * (n % m); });
}

std::vector<Sample> p1(std::size_t length, std::size_t samples_per_chip) {
    const std::int64_t m = code_side("P1", length);
    return phase_code(length, samples_per_chip, 2 * m,
                      [m](std::int64_t n) { return (2 * (n / m) + 1 - m) * n; });
}

std::vector<Sample> p2(std::size_t length, std::size_t samples_per_chip) {
    const std::int64_t m = code_side("P2", length, 2);
    return phase_code(length, samples_per_chip, 4 * m, [m](std::int64_t n) {
        return (2 * (n / m) + 1 - m) * (2 * (n % m) + 1 - m);
    });
}

std::vector<Sample> p3(std::size_t length, std::size_t samples_per_chip) {
    return phase_code(length, samples_per_chip, 2 * length, [](std::int64_t n) { return n * n; });
}

std::vector<Sample> p4(std::size_t length, std::size_t samples_per_chip) {
    const auto chips = static_cast<std::int64_t>(length);
    return phase_code(length, samples_per_chip, 2 * length,
                      [chips](std::int64_t n) { return n * (n - chips); });
}

std::vector<Sample> zadoff_chu(std::size_t length, std::size_t root, std::size_t samples_per_chip) {
    check_code_size(length, samples_per_chip);
    if (root == 0 || root >= length || std::gcd(root, length) != 1) {
        throw std::invalid_argument(fmt::format(
            "root is {}, but must be less than the length, {}, and share no factor with it", root,
            length));
    }
    const auto chips = static_cast<std::int64_t>(length);
    return phase_code(length, samples_per_chip, 2 * length, [chips, root](std::int64_t n) {
        return -(n * (n + chips % 2) % (2 * chips)) * static_cast<std::int64_t>(root);
    });
}

std::vector<Sample> m_sequence(std::size_t length, std::size_t samples_per_chip) {
    check_code_size(length, samples_per_chip);
    if (length < 3 || !std::has_single_bit(length + 1)) {
        throw std::invalid_argument(
            fmt::format("the length of an m-sequence is 2^m - 1, such as {}, and not {}",
                        std::bit_ceil(length + 2) - 1, length));
    }
    // Primitive polynomials of degree 2 to 22, without their highest term.
    constexpr std::array<std::uint32_t, 21> polynomials = {
        0x3,    0x5,    0x9,    0x9,    0x21,   0x41,   0xc3,    0x21,    0x81,    0x201,   0xc11,
        0x1901, 0x3005, 0x4001, 0xa011, 0x4001, 0x0801, 0x64001, 0x20001, 0x80001, 0x200001};
    const int degree = std::popcount(length);
    const std::uint32_t polynomial = polynomials.at(degree - 2);
    auto state = static_cast<std::uint32_t>(length); // all ones
    return phase_code(length, samples_per_chip, 2, [&](std::int64_t) {
        const std::uint32_t bit = state & 1U;
        state = state >> 1 | (std::popcount(state & polynomial) & 1U) << (degree - 1);
        return bit;
    });
}

Filter golay(std::size_t length, std::size_t samples_per_chip) {
    check_code_size(length, samples_per_chip);
    if (!std::has_single_bit(length)) {
        throw std::invalid_argument(
            fmt::format("the length of a Golay pair is a power of 2, such as {}, and not {}",
                        std::bit_ceil(length), length));
    }
    // The two halves of the Rudin-Shapiro sequence, whose sign counts the pairs of 1 bits in n.
    const auto half = [&](std::uint64_t start) {
        return phase_code(length, samples_per_chip, 2, [start](std::uint64_t n) {
            return std::popcount((start + n) & (start + n) >> 1);
        });
    };
    return cycle({half(0), half(length)});
}

Filter cycle(const std::vector<std::vector<Sample>>& references) {
    std::size_t length = 1;
    for (const auto& reference : references) {
        length = std::max(length, reference.size());
    }
    check_size("the number of references", references.size(), max_filter_samples / length);
    Filter filter;
    filter.cycle = references.size();
    filter.taps.resize(filter.cycle * length);
    for (std::size_t cycle_index = 0; cycle_index < filter.cycle; ++cycle_index) {
        std::ranges::copy(references[cycle_index], filter.taps.data() + cycle_index * length);
    }
    filter.validate();
    return filter;
}

Filter phase_cycle(const std::vector<Sample>& reference, const std::vector<double>& phases) {
    Filter filter(reference);
    filter.validate();
    check_size("the number of phases", phases.size(), max_filter_samples);
    filter.phases.reserve(phases.size());
    for (const double phase : phases) {
        if (!std::isfinite(phase)) {
            throw std::invalid_argument("phases must be finite");
        }
        filter.phases.emplace_back(std::polar(1.0, phase));
    }
    return filter;
}

} // namespace pulsecomp
