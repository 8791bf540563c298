#pragma once

#include "device/dft.h"

namespace pulsecomp::backend::cuda {

/// How threads share an FFT of `size` points, a power of two. Each holds `points` of them in
/// registers. Every pass has radix `points` but the last, which has what is left.
///
/// A pass works on sub-transforms of some `length`, in which a thread's points lie
/// `length / points` apart. The last pass leaves thread t with positions `t * points` onwards.
/// Nothing is reordered: a position holds the bin that frequency() gives.
struct FftShape {
    int size = 1;
    int points = 1;

    PULSECOMP_ANYWHERE constexpr int threads() const { return size / points; }

    PULSECOMP_ANYWHERE constexpr int frequency(int position) const {
        int bin = 0;
        int weight = 1;
        for (int length = size; length > points; length /= points, weight *= points) {
            bin += position / (length / points) * weight;
            position %= length / points;
        }
        return bin + position * weight;
    }

    PULSECOMP_ANYWHERE constexpr int radix(int length) const {
        return length < points ? length : points;
    }
    PULSECOMP_ANYWHERE constexpr int spacing(int length) const { return length / radix(length); }

    /// Both ways, a pass but the first multiplies point e of each butterfly by w^e beforehand.
    /// A thread loads w, w^2, w^4 and so on for each of its butterflies, two at a time.
    PULSECOMP_ANYWHERE constexpr int levels(int length) const {
        int count = 0;
        for (int rest = radix(length); rest > 1; rest /= 2) {
            ++count;
        }
        return count;
    }
    PULSECOMP_ANYWHERE constexpr int twiddle_pairs(int length) const {
        return (points / radix(length) * levels(length) + 1) / 2;
    }
    /// Forwards, w depends on the sub-transform, and backwards on the place within it.
    PULSECOMP_ANYWHERE constexpr int twiddle_columns(int length, bool inverse) const {
        return inverse ? spacing(length) : threads() / spacing(length);
    }
    /// Where a pass's `[pair][column]` begins in the table, in pairs. Between each two passes come
    /// the inverse twiddles of the longer and the forward ones of the shorter.
    PULSECOMP_ANYWHERE constexpr int twiddle_offset(int length, bool inverse) const {
        int offset = 0;
        for (int each = size; each > length; each /= points) {
            offset += twiddle_pairs(each) * twiddle_columns(each, true);
            if (inverse || each / points > length) {
                offset += twiddle_pairs(each / points) * twiddle_columns(each / points, false);
            }
        }
        return offset;
    }

    /// Shared memory for one transform, in points. The padding keeps banks from colliding.
    PULSECOMP_ANYWHERE constexpr int padded_size() const {
        return size > points ? size + threads() : 0;
    }
};

} // namespace pulsecomp::backend::cuda
