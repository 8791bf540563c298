#pragma once

#include "ops/compress/plan.h"

#include <pulsecomp/compressor.h>

namespace pulsecomp {

/// Consecutive pulses, or rows of a Live reference, for the host to look at wherever they lie.
struct RowRun {
    const std::byte* data;
    std::size_t rows;
    std::size_t length; ///< The samples in a row.
    InputFormat format;
    std::optional<CudaStream> stream; ///< If they are on a card.
    std::uint64_t first_pulse = 0;    ///< The number of its first row.
    /// The numbers of references that hold only noise, in order. Some may lie outside the run.
    std::span<const std::uint64_t> misfires = {};

    /// `count` of its rows, from row `from`.
    RowRun part(std::size_t from, std::size_t count) const;

    /// The samples `within` every `step`th row, back to back.
    std::vector<Sample> samples(backend::Extent within, std::size_t step = 1) const;
    /// Every `step`th row, scaled to an energy of 1. A row is empty if it is a misfire, all zero or
    /// not finite.
    std::vector<std::vector<Sample>> unit_rows(std::size_t step = 1) const;
};

/// The sum of the samples' powers.
double energy_of(std::span<const Sample> samples);

} // namespace pulsecomp
