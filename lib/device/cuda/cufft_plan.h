#pragma once

#include "device/cuda/resources.h"

#include <cufft.h>

namespace pulsecomp::backend::cuda {

/// A batch of complex transforms. Point n of transform b lies at `b * distance + n * stride`.
class CufftPlan {
public:
    CufftPlan(int size, int batch, int stride, int distance, int device);
    CufftPlan(const CufftPlan&) = delete;
    CufftPlan& operator=(const CufftPlan&) = delete;
    ~CufftPlan();

    void run(const float2* from, float2* to, int direction, cudaStream_t stream) const;
    std::size_t device_bytes() const { return work_bytes_; }

private:
    cufftHandle handle_ = 0;
    int device_;
    std::size_t work_bytes_ = 0;
};

} // namespace pulsecomp::backend::cuda
