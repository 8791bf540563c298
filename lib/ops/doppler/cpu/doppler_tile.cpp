#include "ops/doppler/cpu/doppler_tile.h"

#include "device/bluestein.h"

#include <volk/volk.h>

#include <array>
#include <bit>
#include <cmath>

namespace pulsecomp::backend::cpu {
namespace {

/// FFTW is several times slower on a length with a large prime factor than on two smooth ones.
std::size_t doppler_fft_size(std::size_t rows) {
    std::size_t rest = rows;
    for (const std::size_t prime : {2, 3, 5, 7, 11, 13}) {
        while (rest % prime == 0) {
            rest /= prime;
        }
    }
    const std::size_t eighth = std::bit_ceil(2 * rows) / 8;
    return rest == 1 ? rows
                     : eighth * (5 * eighth >= 2 * rows   ? 5
                                 : 6 * eighth >= 2 * rows ? 6
                                                          : 8);
}

} // namespace

DopplerTile::DopplerTile(const MapPlan& plan)
    : plan_(plan), size_(doppler_fft_size(plan.rows)),
      // An odd number of cache lines keeps the columns out of each other's cache sets.
      pitch_((ceil_div(plan.rows, 8) | 1) * 8), fft_(size_, Direction::forward, plan.thorough) {
    for (std::size_t n = 0; n < plan.rows; ++n) {
        turns_.emplace_back(std::conj(share_of_turn(n, plan.rows)));
    }
    if (size_ != plan.rows) {
        inverse_.emplace(size_, Direction::inverse, plan.thorough);
        chirp_spectrum_ = bluestein_spectrum(plan.rows, size_);
        for (std::size_t n = 0; n < plan.rows; ++n) {
            chirp_.emplace_back(std::conj(bluestein_chirp(n, plan.rows)));
        }
    }
    for (std::size_t worker = 0; worker < plan.threads; ++worker) {
        scratch_.emplace_back(2 * width * pitch_ + 2 * size_);
    }
}

/// But for its phase. `scratch` has room for two FFTs.
const Sample* DopplerTile::spectrum_of(const Sample* column, Sample* scratch) const {
    if (!inverse_) {
        fft_(column, scratch);
        return scratch;
    }
    Sample* other = scratch + size_;
    volk_32fc_x2_multiply_32fc(scratch, column, chirp_.data(), plan_.rows);
    std::fill(scratch + plan_.rows, other, Sample());
    fft_(scratch, other);
    volk_32fc_x2_multiply_32fc(other, other, chirp_spectrum_.data(), size_);
    (*inverse_)(other, scratch);
    return scratch;
}

/// Cancels, windows and transposes, so that each column is contiguous.
template <std::size_t Taps>
void DopplerTile::gather(const Sample* pulses, std::size_t columns, Sample* tile) const {
    constexpr std::size_t look_ahead = 12;
    const std::size_t stride = plan_.columns;
    const std::size_t length = plan_.window.size();
    std::array<float, Taps> canceller{};
    std::copy_n(plan_.canceller.begin(), Taps, canceller.begin());
    for (std::size_t n = 0; n < length; ++n, pulses += stride) {
        // Rows lie too far apart for the hardware to see them coming.
        for (std::size_t line = 0; n + look_ahead < length && line <= columns; line += 8) {
            __builtin_prefetch(pulses + look_ahead * stride + line);
        }
        const float weight = plan_.window[n];
        for (std::size_t c = 0; c < columns; ++c) {
            Sample sum = pulses[c];
            for (std::size_t m = 1; m < Taps; ++m) {
                sum += canceller[m] * pulses[m * stride + c];
            }
            tile[c * pitch_ + n] = sum * weight;
        }
    }
    for (std::size_t c = 0; c < columns; ++c) {
        std::fill(tile + c * pitch_ + length, tile + c * pitch_ + plan_.rows, Sample());
    }
}

void DopplerTile::transform(Pulses pulses, std::size_t column, float* map,
                            std::size_t worker) const {
    const std::size_t rows = plan_.rows;
    const std::size_t columns = std::min(width, plan_.columns - column);
    Sample* tile = scratch_[worker].data();
    auto* powers = reinterpret_cast<float*>(tile + width * pitch_);

    std::fill_n(powers, columns * pitch_, 0.0F);
    for (std::size_t look = 0; look < plan_.looks; ++look) {
        const Sample* first = pulses.first + look * pulses.look_pitch + column;
        switch (plan_.canceller.size()) {
        case 1: gather<1>(first, columns, tile); break;
        case 2: gather<2>(first, columns, tile); break;
        default: gather<3>(first, columns, tile);
        }
        for (std::size_t c = 0; c < columns; ++c) {
            const auto* parts = reinterpret_cast<const float*>(
                spectrum_of(tile + c * pitch_, tile + 2 * width * pitch_));
            float* power = powers + c * pitch_;
            for (std::size_t k = 0; k < rows; ++k) {
                power[k] += parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
            }
        }
    }
    for (std::size_t row = 0, k = rows - rows / 2; row < rows; ++row, ++k) {
        k = k == rows ? 0 : k;
        float* out = map + row * plan_.columns + column;
        for (std::size_t c = 0; c < columns; ++c) {
            out[c] = powers[c * pitch_ + k];
        }
    }
}

void DopplerTile::measure(Pulses pulses, Hit& hit) const {
    const std::size_t rows = plan_.rows;
    const std::size_t column = hit.cell % plan_.columns;
    const std::size_t frequency = hit.cell / plan_.columns + rows - rows / 2;
    const auto cell = [&](const Sample* first, std::size_t at) {
        const std::size_t step = at % rows;
        Sample sum;
        for (std::size_t n = 0, turn = 0; n < plan_.window.size(); ++n, first += plan_.columns) {
            Sample cancelled;
            for (std::size_t m = 0; m < plan_.canceller.size(); ++m) {
                cancelled += plan_.canceller[m] * first[m * plan_.columns];
            }
            sum += cancelled * plan_.window[n] * turns_[turn];
            turn += turn + step < rows ? step : step - rows;
        }
        return sum;
    };

    std::array<Sample, 4> sums{};
    for (std::size_t look = 0; look < plan_.looks; ++look) {
        const Sample* first = pulses.first + look * pulses.look_pitch + column;
        const Sample centre = std::conj(cell(first, frequency)) / hit.power;
        sums[0] += cell(first, frequency + rows - 1) * centre;
        sums[1] += cell(first, frequency + 1) * centre;
        sums[2] += column > 0 ? cell(first - 1, frequency) * centre : NAN;
        sums[3] += column + 1 < plan_.columns ? cell(first + 1, frequency) * centre : NAN;
    }
    for (std::size_t i = 0; i < sums.size(); ++i) {
        hit.neighbours[i][0] = sums[i].real();
        hit.neighbours[i][1] = sums[i].imag();
    }
}

} // namespace pulsecomp::backend::cpu
