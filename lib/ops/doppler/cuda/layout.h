#pragma once

#include "ops/doppler/cuda/kernels.h"
#include "ops/doppler/plan.h"

namespace pulsecomp::backend::cuda {

/// Where the maps of a batch on the card lie.
MapLayout layout_of(const MapShape& shape, const Batch& batch);
/// The same, with the pulses that they are made from.
MapLayout layout_of(const DopplerPlan& plan, const Batch& batch);

inline DeviceError does_not_fit(const std::string& what) {
    return DeviceError({"allocate", what, "Use a smaller size, or device=\"cpu\"."});
}

} // namespace pulsecomp::backend::cuda
