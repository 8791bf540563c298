#include "simulate/noise.h"

#include <array>
#include <cmath>
#include <numbers>

namespace pulsecomp {
namespace {

/// SplitMix64's output at `position`.
std::uint64_t random_bits(std::uint64_t key, std::uint64_t position) {
    std::uint64_t x = key + position * 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

constexpr int gaussian_bits = 12;
using GaussianTable = std::array<Sample, 1 << gaussian_bits>;

/// Opposite pairs of points, at even quantiles of radius on a golden-angle spiral. Four of them
/// add up to unit power, and to a tail that stays Gaussian well past one in a million.
GaussianTable make_gaussian_table() {
    GaussianTable table;
    constexpr std::size_t pairs = table.size() / 2;
    double power = 0;
    for (std::size_t n = 0; n < pairs; ++n) {
        const double square = -std::log((static_cast<double>(n) + 0.5) / pairs);
        const double turns = static_cast<double>(n) * std::numbers::phi;
        table[n] = std::polar(std::sqrt(square), 2 * std::numbers::pi * turns);
        table[n + pairs] = -table[n];
        power += square / pairs;
    }
    for (Sample& point : table) {
        point /= static_cast<float>(std::sqrt(4 * power));
    }
    return table;
}

} // namespace

Noise::Noise(std::uint64_t seed, std::uint64_t stream)
    : key_(random_bits(random_bits(seed, 1), stream)) {}

double Noise::uniform(std::uint64_t position) const {
    return std::ldexp(static_cast<double>((random_bits(key_, position) >> 11) + 1), -53);
}

void Noise::add_to(std::span<Sample> samples, std::uint64_t position, float rms) const {
    static const GaussianTable table = make_gaussian_table();
    for (Sample& sample : samples) {
        const std::uint64_t bits = random_bits(key_, position++);
        const auto point = [bits](int n) {
            return table[(bits >> (n * gaussian_bits)) % table.size()];
        };
        sample += rms * ((point(0) + point(1)) + (point(2) + point(3)));
    }
}

} // namespace pulsecomp
