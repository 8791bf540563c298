// Written once with the compiler's vector types, and compiled for each instruction set.

#include "device/cpu/vector_kernels.h"

#include "device/cpu/instruction_sets.h"
#include "device/dft.h"
#include "device/magnitude.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace pulsecomp::backend::cpu {
namespace {

/// Calls `visit(0)` to `visit(Count - 1)`, unrolled, so that arrays can stay in registers.
template <int Count, class Visit>
void unrolled(Visit visit) {
    [&]<int... N>(std::integer_sequence<int, N...>) {
        (visit(N), ...);
    }(std::make_integer_sequence<int, Count>());
}

template <int Lines>
void fetch_some(Upcoming& upcoming) {
    constexpr int line = 64;
    for (Upcoming::Range* range : {&upcoming.input, &upcoming.output}) {
        if (range->next < range->end) {
            for (int n = 0; n < Lines; ++n, range->next += line) {
                __builtin_prefetch(range->next, 0, 2);
            }
        }
    }
}

template <int Lanes>
struct VectorTypes {
    typedef float Floats __attribute__((vector_size(4 * Lanes), may_alias));
    typedef int Indices __attribute__((vector_size(4 * Lanes)));
};

template <int Lanes>
struct Vectors {
    using Floats = typename VectorTypes<Lanes>::Floats;
    struct __attribute__((may_alias)) Cell {
        Floats x, y;
    };
    struct Scalar {
        float x, y;
    };

    static Cell* cells_of(Sample* points) { return reinterpret_cast<Cell*>(points); }
    static const Cell* cells_of(const Sample* points) {
        return reinterpret_cast<const Cell*>(points);
    }

    /// Lane n of `x` is lane `pick(n, 0)` of `a` and `b` end to end, and of `y` `pick(n, 1)`.
    template <auto pick>
    static Cell shuffle(const Floats& a, const Floats& b) {
        return [&]<int... N>(std::integer_sequence<int, N...>) -> Cell {
#ifdef __clang__
            return {__builtin_shufflevector(a, b, pick(N, 0)...),
                    __builtin_shufflevector(a, b, pick(N, 1)...)};
#else
            using Indices = typename VectorTypes<Lanes>::Indices;
            return {__builtin_shuffle(a, b, Indices{pick(N, 0)...}),
                    __builtin_shuffle(a, b, Indices{pick(N, 1)...})};
#endif
        }(std::make_integer_sequence<int, Lanes>());
    }
    static constexpr int unzip(int n, int half) { return 2 * n + half; }
    static constexpr int zip(int n, int half) { return (half * Lanes + n) / 2 + n % 2 * Lanes; }
    // These two are single instructions at every width.
    static constexpr int unzip_fours(int n, int half) { return 4 * unzip(n / 4, half) + n % 4; }
    static constexpr int zip_in_fours(int n, int half) {
        return n / 4 * 4 + half * 2 + n % 4 / 2 + n % 2 * Lanes;
    }

    static void transpose(Cell (&square)[Lanes], Floats Cell::* part) {
        unrolled<Lanes / 4>([&](int four) {
            Cell* rows = square + 4 * four;
            const Cell even = shuffle<zip_in_fours>(rows[0].*part, rows[2].*part);
            const Cell odd = shuffle<zip_in_fours>(rows[1].*part, rows[3].*part);
            const Cell low = shuffle<zip_in_fours>(even.x, odd.x);
            const Cell high = shuffle<zip_in_fours>(even.y, odd.y);
            rows[0].*part = low.x;
            rows[1].*part = low.y;
            rows[2].*part = high.x;
            rows[3].*part = high.y;
        });
        unrolled<Lanes / 8>([&](int /*round*/) {
            Cell pairs[Lanes / 2];
            unrolled<Lanes / 2>([&](int n) {
                const int row = n / 4 * 8 + n % 4;
                pairs[n] = shuffle<unzip_fours>(square[row].*part, square[row + 4].*part);
            });
            unrolled<Lanes / 2>([&](int n) {
                square[n].*part = pairs[n].x;
                square[n + Lanes / 2].*part = pairs[n].y;
            });
        });
    }

    static Cell split(const Sample* samples) {
        Cell joined;
        std::memcpy(&joined.x, samples, sizeof(Floats));
        std::memcpy(&joined.y, samples + Lanes / 2, sizeof(Floats));
        return shuffle<unzip>(joined.x, joined.y);
    }

    static void join(const Cell& cell, Sample* samples) {
        const Cell joined = shuffle<zip>(cell.x, cell.y);
        std::memcpy(static_cast<void*>(samples), &joined.x, sizeof(Floats));
        std::memcpy(static_cast<void*>(samples + Lanes / 2), &joined.y, sizeof(Floats));
    }

    static void load(const Sample* samples, std::size_t count, Sample* points, std::size_t size) {
        Cell* cell = cells_of(points);
        for (; count >= Lanes; count -= Lanes, samples += Lanes) {
            *cell++ = split(samples);
        }
        std::memset(cell, 0, (cells_of(points + size) - cell) * sizeof(Cell));
        for (std::size_t n = 0; n < count; ++n) {
            cell->x[n] = samples[n].real();
            cell->y[n] = samples[n].imag();
        }
    }

    static void store(const Sample* points, Sample* samples, std::size_t count) {
        const Cell* cell = cells_of(points);
        for (; count >= Lanes; count -= Lanes, samples += Lanes) {
            join(*cell++, samples);
        }
        for (std::size_t n = 0; n < count; ++n) {
            samples[n] = {cell->x[n], cell->y[n]};
        }
    }

    static void store_magnitudes(const Sample* points, float* __restrict reals, std::size_t count) {
        const auto* parts = reinterpret_cast<const float*>(points);
        const auto take = [&](std::size_t lanes) {
#pragma GCC unroll 1 // Unrolled first, it would not become vector instructions.
            for (std::size_t n = 0; n < lanes; ++n) {
                reals[n] = magnitude(parts[n], parts[Lanes + n]);
            }
        };
        for (; count >= Lanes; count -= Lanes, reals += Lanes, parts += std::size_t{2} * Lanes) {
            take(Lanes);
        }
        take(count);
    }

    static double weigh(Sample* points, const float* weights, std::size_t count, bool twice) {
        // Single precision is enough for the sum of a short run.
        constexpr std::size_t run = std::size_t{32} * Lanes;
        Cell* cell = cells_of(points);
        double total = 0;
        for (std::size_t first = 0; first < count; first += run) {
            Floats sum{};
            for (std::size_t at = first; at < std::min(count, first + run); at += Lanes, ++cell) {
                Floats power = cell->x * cell->x + cell->y * cell->y;
                if (weights != nullptr) {
                    Floats weight{};
                    if (count - at >= Lanes) {
                        std::memcpy(&weight, weights + at, sizeof weight);
                    } else {
                        std::memcpy(&weight, weights + at, (count - at) * sizeof(float));
                    }
                    power *= twice ? weight * weight : weight;
                    *cell = {cell->x * weight, cell->y * weight};
                }
                sum += power;
            }
            unrolled<Lanes>([&](int lane) { total += sum[lane]; });
        }
        return total;
    }

    static void scale(Sample* points, std::size_t size, Sample factor) {
        for (Cell* cell = cells_of(points); cell != cells_of(points + size); ++cell) {
            *cell = times(*cell, Scalar{factor.real(), factor.imag()});
        }
    }

    static void to_filter(Sample* points, std::size_t size, float factor, const Sample* fixed) {
        const Cell* by = cells_of(fixed);
        for (Cell* cell = cells_of(points); cell != cells_of(points + size); ++cell) {
            *cell = times<true>(*by++, Cell{cell->x * factor, cell->y * factor});
        }
    }

    template <int Radix, bool Inverse, bool Twiddled>
    static void butterflies(Cell* cells, std::size_t gap, const Sample* twiddles,
                            Upcoming& upcoming) {
        for (const Cell* end = cells + gap; cells != end; ++cells) {
            fetch_some<(Radix * Lanes + 63) / 64>(upcoming);
            Cell v[Radix];
            const auto turned = [&](const Cell& cell, int e) {
                return Twiddled && e > 0
                           ? times<Inverse>(cell, Scalar{twiddles[e].real(), twiddles[e].imag()})
                           : cell;
            };
            unrolled<Radix>(
                [&](int e) { v[e] = Inverse ? cells[e * gap] : turned(cells[e * gap], e); });
            dft<Radix, Inverse>(v, v);
            unrolled<Radix>([&](int e) { cells[e * gap] = Inverse ? turned(v[e], e) : v[e]; });
        }
    }

    template <int Radix, bool Inverse>
    static void pass(Sample* points, std::size_t parts, std::size_t gap, const Sample* twiddles,
                     Upcoming& upcoming) {
        Upcoming ahead = upcoming;
        if (twiddles == nullptr) {
            butterflies<Radix, Inverse, false>(cells_of(points), gap, nullptr, ahead);
        }
        for (std::size_t part = 0; twiddles != nullptr && part < parts; ++part) {
            butterflies<Radix, Inverse, true>(cells_of(points) + part * Radix * gap, gap,
                                              twiddles + part * Radix, ahead);
        }
        upcoming = ahead;
    }

    static void forward_across(Sample* points, std::size_t size, const Sample* twiddles,
                               Upcoming& upcoming) {
        for (std::size_t at = 0; at < size; at += std::size_t{Lanes} * Lanes) {
            fetch_some<(Lanes * Lanes + 31) / 32>(upcoming);
            Cell v[Lanes];
            unrolled<Lanes>(
                [&](int e) { v[e] = times(cells_of(points + at)[e], cells_of(twiddles + at)[e]); });
            transpose(v, &Cell::x);
            transpose(v, &Cell::y);
            dft<Lanes, false>(v, cells_of(points + at));
        }
    }

    static void inverse_across(const Sample* spectrum, const Sample* filter, Sample* points,
                               std::size_t size, const Sample* twiddles, Upcoming& upcoming) {
        for (std::size_t at = 0; at < size; at += std::size_t{Lanes} * Lanes) {
            fetch_some<(Lanes * Lanes + 31) / 32>(upcoming);
            Cell v[Lanes];
            unrolled<Lanes>(
                [&](int e) { v[e] = times(cells_of(spectrum + at)[e], cells_of(filter + at)[e]); });
            dft<Lanes, true>(v, v);
            transpose(v, &Cell::x);
            transpose(v, &Cell::y);
            unrolled<Lanes>([&](int e) {
                cells_of(points + at)[e] = times<true>(v[e], cells_of(twiddles + at)[e]);
            });
        }
    }
};

template <class Set>
VectorKernels kernels_for() {
    using V = Vectors<Set::lanes>;
    return {Set::lanes,
            Set::template run<V::load>,
            Set::template run<V::store>,
            Set::template run<V::store_magnitudes>,
            Set::template run<V::weigh>,
            Set::template run<V::scale>,
            Set::template run<V::to_filter>,
            {Set::template run<V::template pass<4, false>>,
             Set::template run<V::template pass<8, false>>},
            {Set::template run<V::template pass<4, true>>,
             Set::template run<V::template pass<8, true>>},
            Set::template run<V::forward_across>,
            Set::template run<V::inverse_across>};
}

} // namespace

std::span<const VectorKernels> VectorKernels::usable() {
    static const auto& all = *[] {
        auto* found = new std::vector<VectorKernels>;
#ifdef __x86_64__
        if (Avx512::usable()) {
            found->push_back(kernels_for<Avx512>());
        }
        if (Avx2::usable()) {
            found->push_back(kernels_for<Avx2>());
        }
        if (Avx::usable()) {
            found->push_back(kernels_for<Avx>());
        }
#endif
        found->push_back(kernels_for<Baseline>());
        return found;
    }();
    return all;
}

} // namespace pulsecomp::backend::cpu
