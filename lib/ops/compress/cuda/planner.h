#pragma once

#include "device/cuda/card.h"
#include "device/stage.h"

#include <optional>

namespace pulsecomp::backend::cuda {

/// How a card computes correlations.
struct Choice {
    enum class Kind { fused, split, cufft };

    Kind kind = Kind::cufft;
    int size = 0; ///< Of the FFT.

    std::string name() const;
};

struct Choices {
    Choice body;
    std::optional<Choice> tail; ///< For each row's last segment, where that saves time.
};

/// The methods and FFT sizes that should finish a full batch soonest, among those that fit the
/// card. The card must be current.
Choices choose(const Plan& plan, const Card& card);

/// What is left of `plan` once `body` has done all but the last segment of each row.
Plan tail_plan(Plan plan, const Choice& body);

} // namespace pulsecomp::backend::cuda
