// The driver, its cards and their memory. The environment describes them:
//   EMULATED_DRIVER   missing, old, empty, silent, no_code or no_page_lock
//   EMULATED_CARDS, EMULATED_MEMORY (bytes), EMULATED_SHARED (bytes), EMULATED_WATCHDOG,
//   EMULATED_PROCESSORS

#include "emulator.h"

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>

namespace emulator {
namespace {

long setting(const char* name, long otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::atol(text) : otherwise;
}

bool driver_is(std::string_view state) {
    const char* text = std::getenv("EMULATED_DRIVER");
    return text != nullptr && state == text;
}

thread_local int selected_card = 0;

std::size_t total_memory() {
    return setting("EMULATED_MEMORY", 4L << 30);
}

std::size_t free_memory() {
    std::size_t left = total_memory();
    for (const auto& [address, allocation] : gpu().memory) {
        left -= allocation.on_device ? allocation.bytes : 0;
    }
    return left;
}

cudaError_t allocate(void** memory, std::size_t bytes, bool on_device) {
    const Lock lock;
    if (gpu().sticky != cudaSuccess) {
        return gpu().sticky;
    }
    if (gpu().spoils_a_capture()) {
        return cudaErrorStreamCaptureUnsupported;
    }
    // With several cards, tests use the last, so an allocation elsewhere forgot to select it.
    if (selected_card != setting("EMULATED_CARDS", 1) - 1) {
        return cudaErrorInvalidDevice;
    }
    if ((on_device && bytes > free_memory()) || strikes(faults::out_of_memory)) {
        return cudaErrorMemoryAllocation;
    }
    *memory = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xff, bytes);
    gpu().memory[static_cast<std::byte*>(*memory)] = {bytes, on_device};
    return cudaSuccess;
}

cudaError_t forget(void* memory) {
    const Lock lock;
    if (gpu().spoils_a_capture()) {
        return cudaErrorStreamCaptureUnsupported;
    }
    gpu().drain();
    const bool known =
        memory == nullptr || gpu().memory.erase(static_cast<std::byte*>(memory)) == 1;
    return known ? gpu().sticky : cudaErrorInvalidValue;
}

} // namespace
} // namespace emulator

using emulator::driver_is;
using emulator::setting;

extern "C" {

/// Streams, events, plans, allocations and locks that are alive.
long emulator_resources() {
    const emulator::Lock lock;
    return emulator::gpu().handles + static_cast<long>(emulator::gpu().memory.size());
}

cudaError_t cudaDriverGetVersion(int* version) {
    *version = driver_is("missing") ? 0 : driver_is("old") ? 10020 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    if (driver_is("silent")) {
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
    if (driver_is("missing") || driver_is("old")) {
        return cudaErrorInsufficientDriver;
    }
    *count = static_cast<int>(setting("EMULATED_CARDS", 1));
    return driver_is("empty") ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
    std::strcpy(properties->name, "Emulated GPU");
    properties->major = 9;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
    const long shared = setting("EMULATED_SHARED", 227 << 10);
    const std::map<cudaDeviceAttr, long> values{
        {cudaDevAttrMultiProcessorCount, setting("EMULATED_PROCESSORS", 4)},
        {cudaDevAttrMaxSharedMemoryPerBlock, std::min(shared, 48L << 10)},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, shared},
        {cudaDevAttrKernelExecTimeout, setting("EMULATED_WATCHDOG", 0)},
        {cudaDevAttrUnifiedAddressing, 1},
        {cudaDevAttrCanMapHostMemory, 1}};
    *value = static_cast<int>(values.at(attribute));
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
    *device = emulator::selected_card;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    emulator::selected_card = device;
    return cudaSuccess;
}

cudaError_t cudaGetLastError() {
    const emulator::Lock lock;
    return emulator::gpu().sticky;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
    attributes->ptxVersion = 90;
    return driver_is("no_code") ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* /*function*/, cudaFuncAttribute /*which*/, int bytes) {
    return bytes <= setting("EMULATED_SHARED", 227 << 10) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*function*/,
                                                          int /*threads*/, size_t /*shared*/) {
    *blocks = 1;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    const emulator::Lock lock;
    *free = emulator::free_memory();
    *total = emulator::total_memory();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
    return emulator::allocate(memory, bytes, true);
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
    return emulator::allocate(memory, bytes, false);
}

cudaError_t cudaFree(void* memory) {
    const cudaError_t result = emulator::forget(memory);
    std::free(memory);
    return result;
}

cudaError_t cudaFreeHost(void* memory) {
    return cudaFree(memory);
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned /*flags*/) {
    const emulator::Lock lock;
    if (driver_is("no_page_lock")) {
        return cudaErrorNotSupported;
    }
    const bool added =
        emulator::gpu()
            .memory.try_emplace(static_cast<std::byte*>(memory), emulator::Allocation{bytes})
            .second;
    return added ? cudaSuccess : cudaErrorHostMemoryAlreadyRegistered;
}

cudaError_t cudaHostUnregister(void* memory) {
    return emulator::forget(memory);
}
}
