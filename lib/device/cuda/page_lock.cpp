#include "device/cuda/card.h"
#include "device/cuda/resources.h"

#include <map>
#include <mutex>

namespace pulsecomp::backend::cuda {

std::shared_ptr<void> page_lock(const void* memory, std::size_t bytes,
                                const std::shared_ptr<void>& owner, int device) {
    // CUDA refuses to lock a range twice, and two blocks can share a ring.
    static std::mutex mutex;
    static auto& holders = *new std::map<const void*, std::size_t>;

    void* range = const_cast<void*>(memory);
    try {
        const CardScope scope(device);
        const std::lock_guard lock(mutex);
        if (!holders.contains(range)) {
            check(cudaHostRegister(range, bytes, cudaHostRegisterPortable), "page-lock");
        }
        ++holders[range];
    } catch (const DeviceError&) {
        return nullptr;
    }
    return {range, [device, owner](void* locked) {
                release(device, [locked, owner] {
                    const std::lock_guard lock(mutex);
                    if (--holders[locked] == 0) {
                        holders.erase(locked);
                        dismiss(cudaHostUnregister(locked));
                    }
                });
            }};
}

} // namespace pulsecomp::backend::cuda
