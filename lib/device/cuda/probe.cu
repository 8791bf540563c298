#include "device/cuda/intrinsics.cuh"

namespace pulsecomp::backend::cuda {
namespace {

__global__ void probe(const Stamp stamp) {
    leave(stamp);
}

} // namespace

const void* probe_function() {
    return entry<probe>();
}

} // namespace pulsecomp::backend::cuda
