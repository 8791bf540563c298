// Without CUDA there is no map stage on a GPU, and require() says why.

#include "ops/cfar/plan.h"

namespace pulsecomp::backend::cuda {

std::unique_ptr<Stage> make_stage(const MapPlan& /*plan*/, int device) {
    require(device);
    return nullptr;
}

std::unique_ptr<DeviceMapStage> make_device_stage(const MapPlan& /*plan*/, const Taps& /*taps*/,
                                                  int device) {
    require(device);
    return nullptr;
}

void download(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/, int device) {
    require(device);
}

} // namespace pulsecomp::backend::cuda
