#include "device/cuda/tables.h"

#include <numbers>

namespace pulsecomp::backend::cuda {

std::vector<Sample> twiddle_table(FftShape shape) {
    std::vector<Sample> table;
    // `turns(column, butterfly)` gives the angle of w.
    const auto add_pass = [&](int length, bool inverse, auto turns) {
        const int levels = shape.levels(length);
        for (int pair = 0; pair < shape.twiddle_pairs(length); ++pair) {
            for (int column = 0; column < shape.twiddle_columns(length, inverse); ++column) {
                for (const int n : {2 * pair, 2 * pair + 1}) {
                    const double angle = 2 * std::numbers::pi * turns(column, n / levels);
                    table.emplace_back(std::polar(1.0, angle * (1 << n % levels)));
                }
            }
        }
    };
    for (int length = shape.size; length > shape.points; length /= shape.points) {
        add_pass(length, true,
                 [&](int column, int) { return static_cast<double>(column) / length; });
        const int next = length / shape.points;
        add_pass(next, false, [&](int column, int butterfly) {
            const int part = column * (shape.points / shape.radix(next)) + butterfly;
            return -static_cast<double>(shape.frequency(part * next)) * shape.spacing(next) /
                   shape.size;
        });
    }
    return table;
}

} // namespace pulsecomp::backend::cuda
