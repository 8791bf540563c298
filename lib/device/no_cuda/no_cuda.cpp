// What a build without CUDA answers when it is asked for a GPU.

#include "device/stage.h"

namespace pulsecomp::backend::cuda {
namespace {

DeviceError not_built() {
    return DeviceError({"start", "this build has no CUDA backend",
                        "Install the CUDA toolkit and build again with -DENABLE_CUDA=ON."});
}

} // namespace

void require(int /*device*/) {
    throw not_built();
}

void refuse_capture(int /*device*/, void* /*stream*/) {
    throw not_built();
}

Diagnosis inspect() {
    Diagnosis diagnosis;
    diagnosis.fault = not_built().fault();
    return diagnosis;
}

bool started() {
    return false;
}

std::unique_ptr<Stage> make_stage(const Operation& /*operation*/, int /*device*/) {
    throw not_built();
}

std::unique_ptr<DeviceStage> make_device_stage(const Operation& /*operation*/, int /*device*/) {
    throw not_built();
}

void download(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/, int /*device*/,
              void* /*stream*/, std::size_t /*rows*/, std::size_t /*pitch*/) {
    throw not_built();
}

std::shared_ptr<void> page_lock(const void* /*memory*/, std::size_t /*bytes*/,
                                const std::shared_ptr<void>& /*owner*/, int /*device*/) {
    return nullptr;
}

} // namespace pulsecomp::backend::cuda
