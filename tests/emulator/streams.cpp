// Streams, events, copies and launches, and the faults that strike them.

#include "device.h"
#include "emulator.h"

#include <optional>
#include <thread>
#include <vector>

namespace emulator {

Gpu& gpu() {
    static Gpu& only = *new Gpu;
    return only;
}

bool Stream::run_to(std::uint64_t count) {
    if (!std::exchange(running, true)) {
        for (; finished < count && gpu().sticky == cudaSuccess && steps.front()(); ++finished) {
            steps.pop_front();
        }
        running = false;
    }
    return finished >= count;
}

cudaError_t Gpu::enqueue(cudaStream_t stream, std::function<void()> work, bool stalled) {
    const auto ready = Clock::now() + faults::stall() * (stalled ? 1 : 0);
    streams.at(stream)->steps.emplace_back(
        [work = std::move(work), ready] { return Clock::now() >= ready && (work(), true); });
    return sticky;
}

cudaError_t Gpu::launch(cudaStream_t stream, std::function<void()> kernel) {
    if (strikes(faults::launch_error)) {
        return cudaErrorLaunchOutOfResources;
    }
    if (strikes(faults::out_of_memory)) {
        return cudaErrorMemoryAllocation;
    }
    if (strikes(faults::skipped_kernel)) {
        return sticky;
    }
    if (strikes(faults::crashed_kernel)) {
        kernel = [this] { sticky = crash; };
    }
    return enqueue(stream, std::move(kernel), strikes(faults::stalled_kernel));
}

const Allocation* Gpu::find(const void* address, std::size_t bytes) const {
    const auto* first = static_cast<const std::byte*>(address);
    auto after = memory.upper_bound(first);
    if (after == memory.begin()) {
        return nullptr;
    }
    --after;
    return first + bytes <= after->first + after->second.bytes ? &after->second : nullptr;
}

void Gpu::drain() {
    for (const auto& [handle, stream] : streams) {
        while (sticky == cudaSuccess && !stream->run_to(stream->queued())) {
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
    }
}

namespace {

/// A point in a stream.
struct Mark {
    std::shared_ptr<Stream> stream;
    std::uint64_t count = 0;

    bool reached() const { return !stream || stream->run_to(count); }
};

Mark end_of(cudaStream_t handle) {
    const auto& stream = gpu().streams.at(handle);
    return {stream, stream->queued()};
}

Mark& mark_of(cudaEvent_t event) {
    return *reinterpret_cast<Mark*>(event);
}

cudaError_t query(const Mark& mark) {
    if (gpu().spoils_a_capture()) {
        return cudaErrorStreamCaptureUnsupported;
    }
    const bool reached = mark.reached();
    return gpu().sticky != cudaSuccess ? gpu().sticky : reached ? cudaSuccess : cudaErrorNotReady;
}

} // namespace
} // namespace emulator

using emulator::gpu;

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned /*flags*/) {
    const emulator::Lock lock;
    if (gpu().sticky == cudaSuccess) {
        const auto stream = std::make_shared<emulator::Stream>();
        *handle = reinterpret_cast<cudaStream_t>(stream.get());
        gpu().streams[*handle] = stream;
        ++gpu().handles;
    }
    return gpu().sticky;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    const emulator::Lock lock;
    while (emulator::query(emulator::end_of(stream)) == cudaErrorNotReady) {
        std::this_thread::yield();
    }
    return gpu().sticky;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const emulator::Lock lock;
    while (gpu().sticky == cudaSuccess && !emulator::end_of(stream).reached()) {
        std::this_thread::yield();
    }
    gpu().streams.erase(stream);
    --gpu().handles;
    return gpu().sticky;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    const emulator::Lock lock;
    return emulator::query(emulator::end_of(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    const emulator::Lock lock;
    gpu().streams.at(stream)->steps.emplace_back(
        [mark = emulator::mark_of(event)] { return mark.reached(); });
    return gpu().sticky;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
    const emulator::Lock lock;
    *event = reinterpret_cast<cudaEvent_t>(new emulator::Mark);
    ++gpu().handles;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    const emulator::Lock lock;
    delete &emulator::mark_of(event);
    --gpu().handles;
    return gpu().sticky;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    const emulator::Lock lock;
    emulator::mark_of(event) = emulator::end_of(stream);
    return gpu().sticky;
}

void crash_with(cudaError_t error) {
    const emulator::Lock lock;
    gpu().crash = error;
}

/// As if the process were suspended there.
void pause_at_next_query(double seconds) {
    const emulator::Lock lock;
    gpu().pause = std::chrono::duration<double>(seconds);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    const emulator::Lock lock;
    std::this_thread::sleep_for(std::exchange(gpu().pause, {}));
    return strikes(faults::query_error) ? cudaErrorInvalidResourceHandle
                                        : emulator::query(emulator::mark_of(event));
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
    const emulator::Lock lock;
    const bool up = kind == cudaMemcpyHostToDevice;
    const size_t read = from_pitch * (height - 1) + width;
    const auto* source = gpu().find(from, read);
    const auto* destination = gpu().find(to, to_pitch * (height - 1) + width);
    const auto* device_side = up ? destination : source;
    // A copy that names no direction may read managed memory, which is any of the host's here.
    if ((kind != cudaMemcpyDefault && (device_side == nullptr || !device_side->on_device)) ||
        strikes(up ? faults::upload_error : faults::download_error)) {
        return cudaErrorInvalidValue;
    }
    // Pageable memory is read, or written, before the call returns.
    const auto* bytes = static_cast<const std::byte*>(from);
    const std::vector<std::byte> copy(bytes, bytes + (source == nullptr ? read : 0));
    const bool wrong = !up && strikes(faults::wrong_result);
    const bool zeroed = up && strikes(faults::zeroed_upload);
    gpu().enqueue(
        stream,
        [=] {
            for (size_t row = 0; row < height; ++row) {
                std::memcpy(static_cast<std::byte*>(to) + row * to_pitch,
                            (copy.empty() ? bytes : copy.data()) + row * from_pitch, width);
            }
            if (zeroed) {
                std::memset(to, 0, to_pitch * (height - 1) + width);
            }
            if (wrong) {
                static_cast<float*>(to)[width / 8] += 1;
            }
        },
        !up && strikes(faults::stalled_download));
    return destination == nullptr ? cudaStreamSynchronize(stream) : gpu().sticky;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
    const emulator::Lock lock;
    return gpu().enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** params,
                             size_t shared_bytes, cudaStream_t stream) {
    const emulator::Lock lock;
    int most_shared = 0;
    cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    if (grid.x * grid.y * grid.z == 0 || std::max(grid.y, grid.z) > 65535 || block.x > 1024 ||
        shared_bytes > static_cast<size_t>(most_shared)) {
        return cudaErrorInvalidConfiguration;
    }
    const auto kernel = reinterpret_cast<emulator::Entry>(const_cast<void*>(function))(params[0]);
    return gpu().launch(stream, [=] { emulator::run_grid(kernel, grid, block, shared_bytes); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** params) {
    return cudaLaunchKernel(function, config->gridDim, config->blockDim, params,
                            config->dynamicSmemBytes, config->stream);
}
}
