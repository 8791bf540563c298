#pragma once

// Code that both backends compile takes a Team: the threads that run it together. On the GPU that
// is a warp, and on the CPU one thread. Member `lane()` of `size` takes every `size`th item, and
// all members must make the same calls to `sum()`, `greatest()` and `either()`.

#include "device/same_bits.h"

#include <cstdint>

#ifdef __CUDACC__
#define PULSECOMP_UNROLL _Pragma("unroll")
#define PULSECOMP_UNROLL_BY_8 _Pragma("unroll 8")
#else
#define PULSECOMP_UNROLL
#define PULSECOMP_UNROLL_BY_8
#endif

namespace pulsecomp::backend {

struct OneThread {
    static constexpr int size = 1;

    static constexpr int lane() { return 0; }
    template <class T>
    static T sum(T value) {
        return value;
    }
    static std::uint32_t greatest(std::uint32_t value) { return value; }
    /// The bitwise or.
    static std::uint32_t either(std::uint32_t value) { return value; }
    /// The value that member `lane` brings.
    template <class T>
    static T of_lane(T value, int /*lane*/) {
        return value;
    }
};

PULSECOMP_INLINE std::uint32_t bits_of(float value) {
    return same_bits<std::uint32_t>(value);
}

PULSECOMP_INLINE float float_of(std::uint32_t bits) {
    return same_bits<float>(bits);
}

template <class T>
PULSECOMP_INLINE T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T>
PULSECOMP_INLINE T greater(T a, T b) {
    return a < b ? b : a;
}

/// Calls `visit(i)`, on the whole team, for each i below 32 for which `holds(i)`.
template <class Team, class Holds, class Visit>
PULSECOMP_INLINE void for_each_of_32(Holds holds, Visit visit) {
    std::uint32_t chosen = 0;
    for (int i = Team::lane(); i < 32; i += Team::size) {
        chosen |= holds(i) ? 1U << i : 0;
    }
    chosen = Team::either(chosen);
    for (int i = 0; chosen != 0; ++i, chosen >>= 1) {
        if ((chosen & 1) != 0) {
            visit(i);
        }
    }
}

/// `Count` powers that a team holds between its members. One that is NaN or negative is absent.
template <class Team, int Count>
class Powers {
public:
    /// `power(i)` gives number i.
    template <class Power>
    PULSECOMP_INLINE explicit Powers(Power power) {
        PULSECOMP_UNROLL
        for (int own = 0; own < held; ++own) {
            values_[own] = power(own * Team::size + Team::lane());
        }
    }

    /// Number i, which this member must hold: as it does those that it was asked for.
    PULSECOMP_INLINE float operator[](int i) const {
        return values_[static_cast<unsigned>(i) / Team::size];
    }

    /// The sum of `term(i, power)`.
    template <class Term>
    PULSECOMP_INLINE auto sum(Term term) const {
        decltype(term(0, 0.0F)) total = 0;
        PULSECOMP_UNROLL
        for (int own = 0; own < held; ++own) {
            total += term(own * Team::size + Team::lane(), values_[own]);
        }
        return Team::sum(total);
    }

    PULSECOMP_INLINE int count() const {
        return sum([](int, float power) { return power >= 0 ? 1 : 0; });
    }

    /// The power at `rank`, from the least at 1, to within 1%. It is built a bit at a time.
    PULSECOMP_INLINE float ordered(int rank) const {
        constexpr std::uint32_t last_bit = 1U << 17;
        std::uint32_t bits = 0;
        for (std::uint32_t bit = 1U << 30; bit >= last_bit; bit /= 2) {
            // As bits, what is absent is above every power.
            const auto below = [trial = bits | bit](int, float power) {
                return bits_of(power) < trial ? 1 : 0;
            };
            bits |= sum(below) < rank ? bit : 0;
        }
        return bits == 0 ? 0 : float_of(bits | last_bit / 2);
    }

private:
    static constexpr int held = Count / Team::size;
    float values_[held];
};

} // namespace pulsecomp::backend
