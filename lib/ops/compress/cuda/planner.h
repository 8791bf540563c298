#pragma once

#include "device/cuda/card.h"
#include "ops/compress/plan.h"

#include <optional>

namespace pulsecomp::backend::cuda {

/// How a card computes correlations.
struct Choice {
    enum class Kind { fused, split, cufft };

    Kind kind = Kind::cufft;
    int size = 0; ///< Of the FFT.
    /// The fused kernel transforms a Live reference itself, once for each segment.
    bool live_in_kernel = false;

    std::string name() const;
};

struct Choices {
    Choice body;
    std::optional<Choice> tail; ///< For each row's last segment, where that saves time.
};

/// The methods and FFT sizes that should finish a full batch soonest, among those that fit the
/// card. The card must be current.
Choices choose(const CompressPlan& plan, const Card& card);

/// The spectra that a full batch's Live references make, where they are stored.
inline std::size_t live_spectra(const CompressPlan& plan) {
    return plan.reference_rows() * std::min(plan.channels, plan.taps.channels);
}

/// What is left of `plan` once `body` has done all but the last segment of each row.
CompressPlan tail_plan(CompressPlan plan, const Choice& body);

} // namespace pulsecomp::backend::cuda
