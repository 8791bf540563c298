// The other tests meet only the widest instruction set that the CPU has.

#include "core/random_input.h"
#include "device/cpu/transform.h"

#include <algorithm>
#include <gtest/gtest.h>

namespace pulsecomp::backend::cpu {
namespace {

using Exact = std::vector<std::complex<double>>;

/// The first `count` values of the unnormalised inverse FFT of `FFT(x) * filter`.
std::vector<Sample> convolved_exactly(const std::vector<Sample>& x, const Exact& filter,
                                      std::size_t count) {
    Exact values(x.begin(), x.end());
    values.resize(filter.size());
    fft(values);
    std::ranges::transform(values, filter, values.begin(),
                           [](auto a, auto b) { return std::conj(a * b); });
    fft(values);
    std::vector<Sample> y(count);
    std::transform(values.data(), values.data() + count, y.begin(),
                   [](auto value) { return Sample(std::conj(value)); });
    return y;
}

TEST(Transform, EachInstructionSetMatchesFloat64) {
    std::mt19937_64 random;
    for (const VectorKernels& kernels : VectorKernels::usable()) {
        for (std::size_t size = kernels.lanes * kernels.lanes; size <= 1 << 17; size *= 2) {
            SCOPED_TRACE(::testing::Message() << kernels.lanes << " lanes, " << size << " points");
            const auto x = random_samples(size - random() % (size / 2), random);
            const auto drawn = random_samples(size, random);
            const Exact natural(drawn.begin(), drawn.end());
            const auto right = convolved_exactly(x, natural, size - random() % (size / 2));

            const Transform transform(size, kernels);
            const AlignedSamples filter(size), spectrum(size), points(size);
            transform.arrange(natural, filter.data());
            const auto error = [&] {
                std::vector<Sample> y(right.size());
                transform.store(points.data(), y.data(), y.size());
                return relative_error(floats_of(y), floats_of(right));
            };
            Upcoming nothing;
            transform.load(x.data(), x.size(), points.data());
            transform.convolve(points.data(), filter.data(), nothing);
            EXPECT_LT(error(), 5e-7);

            transform.load(x.data(), x.size(), spectrum.data());
            transform.forward(spectrum.data(), nothing);
            for (int reference = 0; reference < 2; ++reference) {
                transform.load(nullptr, 0, points.data());
                transform.inverse(spectrum.data(), filter.data(), points.data(), nothing);
                EXPECT_LT(error(), 5e-7);
            }
        }
    }
}

TEST(Transform, EachInstructionSetGivesMagnitudesAtEveryScale) {
    std::mt19937_64 random;
    std::vector<Sample> x = random_samples(251, random);
    for (int n = 0; n < std::ssize(x); ++n) {
        x[n] *= std::ldexp(1.0F, n - 124) / std::abs(x[n]);
    }
    x.insert(x.end(), {{0, 0}, {3e38F, 1e-38F}, {0, -2e-38F}, {1, -INFINITY}});
    for (const VectorKernels& kernels : VectorKernels::usable()) {
        const Transform transform(256, kernels);
        const AlignedSamples points(256);
        transform.load(x.data(), x.size(), points.data());
        std::vector<float> got(256, -1);
        transform.store_magnitudes(points.data(), got.data(), x.size());
        for (std::size_t n = 0; n < x.size(); ++n) {
            EXPECT_FLOAT_EQ(got[n], std::abs(x[n])) << kernels.lanes << " lanes, value " << n;
        }
        EXPECT_EQ(got.back(), -1);
    }
}

} // namespace
} // namespace pulsecomp::backend::cpu
