#include "ops/detect/row_run.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace pulsecomp {

double energy_of(std::span<const Sample> samples) {
    return std::transform_reduce(samples.begin(), samples.end(), 0.0, std::plus(),
                                 [](std::complex<double> value) { return std::norm(value); });
}

RowRun RowRun::part(std::size_t from, std::size_t count) const {
    RowRun run = *this;
    run.data += from * length * size_of(format);
    run.rows = count;
    run.first_pulse += from;
    return run;
}

std::vector<Sample> RowRun::samples(backend::Extent within, std::size_t step) const {
    const std::size_t count = ceil_div(rows, step);
    const std::size_t bytes = within.count * size_of(format);
    const std::byte* stored = data + within.first * size_of(format);
    std::size_t pitch = step * length * size_of(format);
    std::vector<std::byte> copy(stream ? count * bytes : 0);
    if (stream) {
        backend::cuda::download(copy.data(), stored, bytes, stream->device, stream->handle, count,
                                pitch);
        stored = copy.data();
        pitch = bytes;
    }
    std::vector<Sample> values(count * within.count);
    for (std::size_t row = 0; row < count; ++row) {
        convert(format, stored + row * pitch, within.count, &values[row * within.count]);
    }
    return values;
}

std::vector<std::vector<Sample>> RowRun::unit_rows(std::size_t step) const {
    const std::vector<Sample> values = samples({0, length}, step);
    std::vector<std::vector<Sample>> result(ceil_div(rows, step));
    for (std::size_t number = 0; number < result.size(); ++number) {
        const auto row = std::span(values).subspan(number * length, length);
        const double energy = energy_of(row);
        if (std::isnormal(energy) &&
            !std::ranges::binary_search(misfires, first_pulse + number * step)) {
            const auto scaled = [scale = 1 / std::sqrt(energy)](std::complex<double> value) {
                return Sample(value * scale);
            };
            result[number].assign_range(row | std::views::transform(scaled));
        }
    }
    return result;
}

} // namespace pulsecomp
