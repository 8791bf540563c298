// The host's part in a Live reference: saying where its rows are, and where the window lies on
// each.

#include "ops/compress/compression.h"
#include "ops/compress/window_table.h"

#include <cstring>
#include <map>

namespace pulsecomp::backend {

std::vector<float> window_table(const Window& window, std::span<RowWindow> pulses,
                                std::size_t length) {
    if (std::ranges::all_of(pulses, [&](RowWindow pulse) { return pulse.count == length; })) {
        return {};
    }
    std::vector<float> table(pulses.size() * floats_in_row_window);
    std::map<std::uint32_t, std::uint32_t> offsets; // for each length of pulse
    for (RowWindow& pulse : pulses) {
        const auto [entry, is_new] = offsets.try_emplace(pulse.count, table.size());
        if (is_new) {
            table.append_range(window.weights(pulse.count));
        }
        pulse.offset = entry->second;
    }
    std::memcpy(table.data(), pulses.data(), pulses.size_bytes());
    return table;
}

void describe_references(const CompressPlan& plan, const void* rows, std::size_t count,
                         Batch& batch) {
    const std::size_t length = plan.taps.live_length;
    batch[port::references].set_dense(count, length);
    batch[port::references].add_part(rows);
    if (!plan.live->follows_pulse() || batch.on_card) {
        return;
    }
    const InputFormat format = plan.live->format;
    std::vector<Sample> converted(format == InputFormat::cf32 ? 0 : length);
    std::vector<RowWindow> pulses;
    for (std::size_t row = 0; row < count; ++row) {
        const std::byte* stored = batch[port::references].data() + row * length * size_of(format);
        convert(format, stored, converted.size(), converted.data());
        const TapRange pulse = pulse_within(
            {converted.empty() ? reinterpret_cast<const Sample*>(stored) : converted.data(),
             length});
        pulses.emplace_back(pulse.first, pulse.count);
    }
    if (const auto table = window_table(plan.live->window, pulses, length); !table.empty()) {
        std::ranges::copy(table, batch[port::window_weights].make_table<float>(1, table.size()));
    }
}

} // namespace pulsecomp::backend
