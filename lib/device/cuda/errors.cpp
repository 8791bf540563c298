#include "device/cuda/errors.h"

#include <fmt/core.h>

namespace pulsecomp::backend::cuda {
namespace {

struct Cause {
    const char* text;
    bool sticky = false;
};

// Not every toolkit that we support has names for these.
constexpr int contained_exception = 226;
constexpr int tensor_memory_leak = 721;
constexpr int mps_client_terminated = 810;
constexpr int external_device_failed = 911;

Cause likely_cause(cudaError_t error) {
    switch (static_cast<int>(error)) {
    case cudaErrorMemoryAllocation:
        return {
            "Memory has run out. Close other programs that use the GPU; nvidia-smi lists them."};
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
        return {"This build has no code that the card can run. Build again with a toolkit that "
                "supports it and -DCMAKE_CUDA_ARCHITECTURES=native."};
    case cudaErrorLaunchOutOfResources:
    case cudaErrorInvalidConfiguration:
        return {"The kernel does not fit this card. Try method=\"cufft\"."};
    case cudaErrorInitializationError:
        return {
            "CUDA cannot start here. A process that was forked after CUDA started cannot use it."};
    case cudaErrorDevicesUnavailable:
        return {"Another process holds the card, which is set to exclusive use."};
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
        return {
            "The driver's kernel module and its libraries differ. Reboot after a driver update."};
    case cudaErrorLaunchTimeout:
        return {"The display's watchdog stopped a kernel. Use a card that drives no display, and "
                "restart the process.",
                true};
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case contained_exception:
    case cudaErrorUnknown:
        return {
            "The card or its driver has failed; dmesg may show an Xid code. Restart the process.",
            true};
    case mps_client_terminated:
        return {"The MPS server has cut this process off from the GPU. Restart the process.", true};
    case external_device_failed:
        return {"Another device that CUDA was waiting for has failed. Restart the process.", true};
    case tensor_memory_leak:
    case cudaErrorIllegalAddress:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
        return {
            "An earlier kernel in this process, ours or another's, crashed, and the GPU is lost "
            "until the process restarts. PULSECOMP_DEBUG_SYNC=1 shows whether it was ours.",
            true};
    default: return {"Run 'pulsecomp doctor' to check the card and its driver."};
    }
}

} // namespace

Fault explain(cudaError_t error, const char* stage) {
    const Cause cause = likely_cause(error);
    return {stage,
            fmt::format("{} (CUDA error {})", cudaGetErrorString(error), static_cast<int>(error)),
            cause.text, cause.sticky};
}

void fail(cudaError_t error, const char* stage) {
    dismiss(error);
    throw DeviceError(explain(error, stage));
}

Fault skipped(const char* kernel) {
    return {kernel, "the launch was accepted, but the kernel did not run",
            "The driver, or a tool that hooks into it, dropped the work. Run 'pulsecomp doctor'."};
}

} // namespace pulsecomp::backend::cuda
