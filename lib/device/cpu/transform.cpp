#include "device/cpu/transform.h"

#include "device/bluestein.h"

#include <bit>
#include <cmath>

namespace pulsecomp::backend::cpu {
namespace {

/// A sub-transform of this many points stays in the first-level cache, with its tables.
constexpr std::size_t cached_points = 2048;

const VectorKernels& widest_for(std::size_t size) {
    return *std::ranges::find_if(VectorKernels::usable(), [&](const VectorKernels& kernels) {
        return kernels.lanes * kernels.lanes <= size;
    });
}

/// The logarithm of the radix for a pass over `cells`.
int radix_bits_for(std::size_t cells) {
    return std::countr_zero(cells) % 3 == 0 ? 3 : 2;
}

/// Sets point `index` of an array of cells.
void set_point(Sample* cells, std::size_t lanes, std::size_t index, std::complex<double> value) {
    float* real = reinterpret_cast<float*>(cells) + 2 * index - (index & (lanes - 1));
    real[0] = static_cast<float>(value.real());
    real[lanes] = static_cast<float>(value.imag());
}

} // namespace

double Transform::convolution_time(std::size_t size) {
    const double bits = std::countr_zero(size);
    const double per_point =
        0.06 * bits + 0.06 * std::max(0.0, bits - 11) + 0.15 * std::max(0.0, bits - 15);
    const double narrowing = std::pow(16.0 / static_cast<double>(widest_for(size).lanes), 0.8);
    return static_cast<double>(size) * per_point * narrowing + 80;
}

Transform::Transform(std::size_t size) : Transform(size, widest_for(size)) {}

Transform::Transform(std::size_t size, const VectorKernels& kernels)
    : size_(size), kernels_(kernels), bins_{0}, twiddles_(size) {
    for (std::size_t length = size; length > kernels.lanes; length >>= levels_.back().radix_bits) {
        Level& level =
            levels_.emplace_back(Level{length, radix_bits_for(length / kernels.lanes), {}});
        const std::size_t radix = std::size_t{1} << level.radix_bits;
        std::vector<std::uint32_t> next;
        for (const std::size_t bin : bins_) {
            for (std::size_t e = 0; e < radix; ++e) {
                level.twiddles.emplace_back(
                    std::conj(share_of_turn(bin * e * (length / radix), size)));
                next.push_back(static_cast<std::uint32_t>(bin + e * bins_.size()));
            }
        }
        bins_ = std::move(next);
    }
    for (std::size_t cell = 0; cell < bins_.size(); ++cell) {
        const std::complex<double> step = std::conj(share_of_turn(bins_[cell], size));
        std::complex<double> twiddle = 1;
        for (std::size_t lane = 0; lane < kernels.lanes; ++lane, twiddle *= step) {
            set_point(twiddles_.data(), kernels.lanes, cell * kernels.lanes + lane, twiddle);
        }
    }
}

void Transform::arrange(const std::vector<std::complex<double>>& natural, Sample* filter) const {
    const std::size_t lanes = kernels_.lanes;
    for (std::size_t cell = 0; cell < bins_.size(); ++cell) {
        const std::size_t row = cell % lanes;
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            set_point(filter, lanes, cell * lanes + lane,
                      natural[bins_[cell - row + lane] + row * bins_.size()]);
        }
    }
}

/// Does the sub-transform of `level` that starts at point `first`, with all that lies below it.
void Transform::descend(const Run& run, std::size_t level, std::size_t first) const {
    const std::size_t length = levels_[level].length;
    const bool forward = run.filter == nullptr || run.from == run.to;
    const std::size_t shorter = length >> levels_[level].radix_bits;
    const bool leaf = length <= cached_points;
    const std::size_t end = leaf ? levels_.size() : level + 1;
    const auto pass = [&](const auto& passes, std::size_t number, Sample* points) {
        const auto& [part, bits, twiddles] = levels_[number];
        const int part_bits = std::countr_zero(part);
        passes[bits - 2](
            points + first, length >> part_bits, part >> (bits + std::countr_zero(kernels_.lanes)),
            number == 0 ? nullptr : &twiddles[first >> part_bits << bits], run.upcoming);
    };

    for (std::size_t number = level; forward && number < end; ++number) {
        pass(kernels_.forward, number, run.from);
    }
    for (std::size_t at = first; !leaf && at < first + length; at += shorter) {
        descend(run, end, at);
    }
    if (leaf && forward) {
        kernels_.forward_across(run.from + first, length, twiddles_.data() + first, run.upcoming);
    }
    if (leaf && run.filter != nullptr) {
        kernels_.inverse_across(run.from + first, run.filter + first, run.to + first, length,
                                twiddles_.data() + first, run.upcoming);
    }
    for (std::size_t number = end; run.filter != nullptr && number > level; --number) {
        pass(kernels_.inverse, number - 1, run.to);
    }
}

} // namespace pulsecomp::backend::cpu
