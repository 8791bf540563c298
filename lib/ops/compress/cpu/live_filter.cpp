#include "ops/compress/cpu/live_filter.h"

#include "ops/compress/row_window.h"

#include <cmath>
#include <utility>

namespace pulsecomp::backend::cpu {

LiveFilter::LiveFilter(const CompressPlan& plan, const Transform& transform)
    : transform_(transform), filter_(transform.size()), samples_(plan.taps.live_length) {}

/// Over the whole row, or null for no window.
const float* LiveFilter::weights_for(const Batch& batch, std::size_t row, const Taps& taps) {
    const Rows& table = batch[port::window_weights];
    if (table.parts.empty()) {
        return taps.window.empty() ? nullptr : taps.window.data();
    }
    const RowWindow window = table.data<RowWindow>()[row];
    weights_.assign(taps.shape.live_length, 0);
    std::copy_n(table.data<float>() + window.offset, window.count, weights_.data() + window.first);
    return weights_.data();
}

/// Loads the filter's points with the windowed row. Returns what to multiply them by, which is 0 or
/// not finite if the row is unusable.
double LiveFilter::load(const Batch& batch, std::size_t row, const Taps& taps) {
    const LivePlan& live = *taps.live;
    const std::size_t length = taps.shape.live_length;
    const std::byte* stored = batch[port::references].data() + row * length * size_of(live.format);
    std::span samples(reinterpret_cast<const Sample*>(stored), length);
    if (live.format != InputFormat::cf32) {
        convert(live.format, stored, length, samples_.data());
        samples = {samples_.data(), length};
    }
    const float* weights = weights_for(batch, row, taps);
    const auto measure = [&](double gain) {
        transform_.load(samples.data(), length, filter_.data());
        if (gain != 1) {
            transform_.scale(filter_.data(), static_cast<float>(gain));
        }
        return transform_.weigh(filter_.data(), weights, length, live.normalize != Normalize::peak);
    };
    double gain = 1;
    double power = measure(gain);
    // The powers of a very faint or strong row do not fit a float, so it is scaled first.
    if (!(std::abs(power) > 0x1p-60 && std::abs(power) < 0x1p80)) {
        float largest = 0;
        for (const Sample x : samples) {
            largest = std::max({largest, std::abs(x.real()), std::abs(x.imag())});
        }
        gain = 1 / largest;
        power = measure(gain);
    }
    if (!std::isnormal(power)) {
        return 0;
    }
    switch (live.normalize) {
    case Normalize::peak: return gain / power;
    case Normalize::noise: return 1 / std::sqrt(power);
    default: return 1 / gain;
    }
}

const Sample* LiveFilter::get(const Batch& batch, std::size_t pulse, const Taps& taps,
                              const Sample* stored) {
    const std::size_t row = batch[port::references].count == 1 ? 0 : pulse;
    if (const std::tuple wanted(batch.serial, row, stored);
        std::exchange(made_for_, wanted) == wanted) {
        return filter_.data();
    }
    const auto factor = static_cast<float>(load(batch, row, taps));
    if (factor == 0 || !std::isfinite(factor) || std::ranges::binary_search(batch.discarded, row)) {
        mark_lost(batch, row);
        std::fill_n(filter_.data(), transform_.size(), Sample());
        return filter_.data();
    }
    Upcoming nothing;
    transform_.forward(filter_.data(), nothing);
    transform_.to_filter(filter_.data(), factor, stored);
    return filter_.data();
}

} // namespace pulsecomp::backend::cpu
