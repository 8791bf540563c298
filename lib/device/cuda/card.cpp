#include "device/cuda/card.h"

#include "device/cuda/errors.h"
#include "device/stage.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>

namespace pulsecomp::backend::cuda {
namespace {

std::atomic<bool> any_card_started{false};
std::atomic<int> seen_driver_version{0};

Seconds driver_timeout() {
    const char* text = std::getenv("PULSECOMP_DRIVER_TIMEOUT");
    const double seconds = text != nullptr ? std::atof(text) : 0;
    return Seconds(seconds > 0 ? std::min(seconds, 3600.0) : 15);
}

/// Asks the driver a question on a thread that is left behind if the driver hangs. An answer is
/// kept, a refusal is asked about again, and a silence is waited for only once.
template <class Answer>
Answer ask_driver(int question, Answer (*ask)(int)) {
    struct Asked {
        std::shared_future<Answer> answer;
        Clock::time_point give_up;
    };
    static std::mutex mutex;
    static auto& questions = *new std::map<int, Asked>;

    std::unique_lock lock(mutex);
    const auto [entry, is_new] = questions.try_emplace(question);
    if (is_new) {
        std::packaged_task<Answer(int)> task(ask);
        entry->second = {task.get_future().share(),
                         Clock::now() +
                             std::chrono::duration_cast<Clock::duration>(driver_timeout())};
        std::thread(std::move(task), question).detach();
    }
    const Asked asked = entry->second;
    lock.unlock();

    if (asked.answer.wait_until(asked.give_up) != std::future_status::ready) {
        const Fault silence{
            "start",
            fmt::format("the NVIDIA driver did not answer within {} s", driver_timeout().count()),
            "It has hung, often after a crash on the GPU. End the programs that use the card and "
            "reload the driver, or reboot."};
        static std::once_flag said;
        std::call_once(said, [&] { fmt::print(stderr, "pulsecomp: {}\n", silence.error); });
        throw DeviceError(silence);
    }
    try {
        return asked.answer.get();
    } catch (const DeviceError&) {
        lock.lock();
        questions.erase(question);
        throw;
    }
}

int count_cards(int /*unused*/) {
    int count = 0;
    int driver = 0;
    const cudaError_t result = cudaGetDeviceCount(&count);
    dismiss(result);
    dismiss(cudaDriverGetVersion(&driver));
    seen_driver_version = driver;
    if (result != cudaSuccess && (driver == 0 || result == cudaErrorStubLibrary)) {
        throw DeviceError(
            {"start", "there is no NVIDIA driver",
             "Install one, or in a container pass the GPU in (docker run --gpus all)."});
    }
    if (result == cudaErrorInsufficientDriver) {
        throw DeviceError(
            {"start",
             fmt::format(
                 "the NVIDIA driver is too old: it runs CUDA {}.{}, and this build needs {}",
                 driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000),
             "Update the driver, or build with an older CUDA toolkit."});
    }
    if (result == cudaErrorNoDevice || (result == cudaSuccess && count == 0)) {
        throw DeviceError(
            {"start", "the NVIDIA driver finds no card",
             "Check that lspci shows one and that CUDA_VISIBLE_DEVICES does not hide it."});
    }
    check(result, "start");
    return count;
}

Card start_card(int index) {
    Card card = describe_card(index);
    check(cudaSetDevice(index), "start");
    const OutsideCapture outside;
    check(cudaFree(nullptr), "start");
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, probe_function()), "load code");
    any_card_started = true;
    return card;
}

/// Selecting a card starts it, which takes hundreds of megabytes there and can fail.
bool is_started(int index) {
    using GetState = int (*)(int, unsigned*, int*);
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    static const auto get_state = reinterpret_cast<GetState>(
        driver != nullptr ? dlsym(driver, "cuDevicePrimaryCtxGetState") : nullptr);
    unsigned flags = 0;
    int active = 1;
    return get_state == nullptr || get_state(index, &flags, &active) != 0 || active != 0;
}

} // namespace

int card_count() {
    return ask_driver(0, count_cards);
}

int driver_version() {
    return seen_driver_version;
}

Card usable_card(int index) {
    if (const int count = card_count(); index < 0 || index >= count) {
        throw DeviceError({"start", fmt::format("there is no card cuda:{}", index),
                           fmt::format("The driver finds {}, numbered from 0.", count)});
    }
    return ask_driver(index, start_card);
}

Card describe_card(int index) {
    const auto attribute = [index](cudaDeviceAttr which) {
        int value = 0;
        check(cudaDeviceGetAttribute(&value, which, index), "start");
        return static_cast<unsigned>(value);
    };
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "start");
    return {index,
            properties.name,
            properties.major,
            properties.minor,
            attribute(cudaDevAttrMultiProcessorCount),
            std::max(attribute(cudaDevAttrMaxSharedMemoryPerBlock),
                     attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
            attribute(cudaDevAttrKernelExecTimeout) != 0,
            attribute(cudaDevAttrUnifiedAddressing) != 0 &&
                attribute(cudaDevAttrCanMapHostMemory) != 0};
}

void require(int device) {
    usable_card(device);
}

bool started() {
    return any_card_started;
}

CardScope::CardScope(int index) {
    int current = 0;
    check(cudaGetDevice(&current), "select card");
    if (current != index) {
        check(cudaSetDevice(index), "select card");
        previous_ = current;
    }
    outside_.emplace();
}

CardScope::~CardScope() {
    outside_.reset();
    if (previous_ >= 0 && is_started(previous_)) {
        dismiss(cudaSetDevice(previous_));
    }
}

unsigned fit(const Kernel& kernel, const Card& card) {
    constexpr std::size_t without_asking = 48 << 10;
    constexpr std::size_t most_static = 1 << 10;
    if (kernel.function == nullptr || kernel.shared_bytes + most_static > card.shared_bytes) {
        return 0;
    }
    if (kernel.shared_bytes + most_static > without_asking) {
        check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(kernel.shared_bytes)),
              kernel.name);
    }
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
              &blocks, kernel.function, static_cast<int>(kernel.threads), kernel.shared_bytes),
          kernel.name);
    return static_cast<unsigned>(blocks);
}

void let_start_early(Kernel& kernel) {
    // Code that was built for an older card lacks the wait, even when a newer one runs it.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel.function), kernel.name);
    kernel.starts_early = attributes.ptxVersion >= 90;
}

} // namespace pulsecomp::backend::cuda
