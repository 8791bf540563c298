// The Doppler step on the CPU. It transforms a tile of a few neighbouring columns at a time.

#include "device/cpu/step.h"

#include "ops/doppler/plan.h"

#include <volk/volk.h>

#include <array>
#include <bit>
#include <mutex>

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

class DopplerStep final : public Step {
public:
    explicit DopplerStep(const DopplerPlan& plan);

    void describe(StageInfo& info) const override {
        info.host_bytes += scratch_.size() * scratch_samples() * sizeof(Sample);
    }

    void begin(std::size_t /*slot*/, const Batch& batch,
               std::vector<std::size_t>& pieces) override {
        pieces.push_back(plan_.maps_in(batch) * strips());
    }

    void run(const Batch& batch, const Piece& piece) override {
        const std::size_t first = piece.number % strips() * strip_width;
        const std::size_t end = std::min(first + strip_width, plan_.columns);
        for (std::size_t column = first; column < end; column += width) {
            transform(batch, piece.number / strips(), column, scratch_[piece.worker].data());
        }
    }

private:
    static constexpr std::size_t width = 16;              ///< Of a tile.
    static constexpr std::size_t strip_width = 8 * width; ///< Of a piece of the work.

    std::size_t strips() const { return ceil_div(plan_.columns, strip_width); }
    std::size_t scratch_samples() const { return 2 * width * pitch_ + 2 * size_; }

    template <std::size_t Taps>
    void gather(const Sample* pulses, std::size_t columns, Sample* tile) const;
    const Sample* spectrum_of(const Sample* column, Sample* scratch) const;
    void transform(const Batch& batch, std::size_t map, std::size_t column, Sample* tile) const;

    const DopplerPlan plan_;
    std::size_t size_;  ///< Of the FFT: the rows, or more for Bluestein's convolution.
    std::size_t pitch_; ///< From one column of a tile to the next.
    Fft fft_;
    std::optional<Fft> inverse_;
    std::vector<Sample> chirp_, chirp_spectrum_;
    std::vector<AlignedSamples> scratch_; ///< For each worker.
};

DopplerStep::DopplerStep(const DopplerPlan& plan)
    : plan_(plan), size_(doppler_fft_size(plan.rows)),
      // An odd number of cache lines keeps the columns out of each other's cache sets.
      pitch_((ceil_div(plan.rows, 8) | 1) * 8), fft_(size_, Direction::forward, plan.thorough) {
    if (size_ != plan.rows) {
        // VOLK picks a kernel at its first call, which is not safe on several threads at once.
        static std::once_flag picked;
        std::call_once(picked, [] {
            Sample z;
            volk_32fc_x2_multiply_32fc(&z, &z, &z, 1);
        });
        inverse_.emplace(size_, Direction::inverse, plan.thorough);
        chirp_spectrum_ = bluestein_spectrum(plan.rows, size_);
        for (std::size_t n = 0; n < plan.rows; ++n) {
            chirp_.emplace_back(std::conj(bluestein_chirp(n, plan.rows)));
        }
    }
    for (std::size_t worker = 0; worker < plan.threads; ++worker) {
        scratch_.emplace_back(scratch_samples());
    }
}

/// A column's spectrum, right in all but its phase. `scratch` has room for two FFTs.
const Sample* DopplerStep::spectrum_of(const Sample* column, Sample* scratch) const {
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
void DopplerStep::gather(const Sample* pulses, std::size_t columns, Sample* tile) const {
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

/// Writes a tile of the map, from `column` on.
void DopplerStep::transform(const Batch& batch, std::size_t map, std::size_t column,
                            Sample* tile) const {
    const std::size_t rows = plan_.rows;
    const std::size_t columns = std::min(width, plan_.columns - column);
    auto* powers = reinterpret_cast<float*>(tile + width * pitch_);

    std::fill_n(powers, columns * pitch_, 0.0F);
    for (std::size_t look = 0; look < plan_.looks; ++look) {
        const Sample* first = plan_.pulses_of(batch, map, look) + column;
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
    float* const cells = plan_.power_of(batch, map) + column;
    for (std::size_t row = 0, k = rows - rows / 2; row < rows; ++row, ++k) {
        k = k == rows ? 0 : k;
        float* out = cells + row * plan_.columns;
        for (std::size_t c = 0; c < columns; ++c) {
            out[c] = powers[c * pitch_ + k];
        }
    }
}

} // namespace

std::shared_ptr<Step> make_doppler_step(const DopplerPlan& plan) {
    return std::make_shared<DopplerStep>(plan);
}

} // namespace pulsecomp::backend::cpu
