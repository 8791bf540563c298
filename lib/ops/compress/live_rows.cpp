// The host's part in a Live reference: saying where its rows are, and where the window lies on
// each.

#include "ops/compress/compression.h"
#include "ops/compress/row_window.h"

#include <cstring>
#include <map>

namespace pulsecomp::backend {
namespace {

std::vector<TapRange> find_pulses(const CompressPlan& plan, const std::byte* rows,
                                  std::size_t count) {
    const InputFormat format = plan.live->format;
    std::vector<Sample> row(plan.taps.live_length);
    std::vector<TapRange> pulses;
    for (std::size_t number = 0; number < count; ++number) {
        convert(format, rows + number * row.size() * size_of(format), row.size(), row.data());
        pulses.push_back(pulse_within(row));
    }
    return pulses;
}

void lay_windows(const Window& window, std::span<const TapRange> pulses, Rows& table) {
    std::vector<RowWindow> windows;
    std::vector<float> weights;
    std::map<std::size_t, std::size_t> offsets; // for each length of pulse
    const std::size_t header = pulses.size() * floats_in_row_window;
    for (const auto [first, count] : pulses) {
        const auto [entry, is_new] = offsets.try_emplace(count, header + weights.size());
        if (is_new) {
            weights.append_range(window.weights(count));
        }
        windows.emplace_back(first, count, entry->second);
    }
    auto* values = table.make_table<float>(1, header + weights.size());
    std::memcpy(values, windows.data(), header * sizeof(float));
    std::ranges::copy(weights, values + header);
}

} // namespace

void describe_references(const CompressPlan& plan, const void* rows, std::size_t count,
                         Batch& batch, std::optional<CudaStream> stream) {
    const std::size_t length = plan.taps.live_length;
    batch[port::references].set_dense(count, length);
    batch[port::references].add_part(rows);
    if (!plan.live->follows_pulse()) {
        return;
    }
    std::vector<std::byte> copy(stream ? count * length * size_of(plan.live->format) : 0);
    if (stream) {
        cuda::download(copy.data(), rows, copy.size(), stream->device, stream->handle);
    }
    const std::vector<TapRange> pulses =
        find_pulses(plan, stream ? copy.data() : static_cast<const std::byte*>(rows), count);
    if (std::ranges::any_of(pulses, [&](TapRange pulse) { return pulse.count < length; })) {
        lay_windows(plan.live->window, pulses, batch[port::window_weights]);
    }
}

} // namespace pulsecomp::backend
