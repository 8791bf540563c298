#include "runtime/placement.h"

#include "runtime/stages.h"

namespace pulsecomp {

Device::Kind faster_device(Monitor& monitor,
                           const std::function<backend::Seconds(Device::Kind)>& time_on) {
    const Monitor::Trial trial(monitor);
    try {
        const backend::Seconds on_gpu = time_on(Device::Kind::cuda);
        const bool gpu_wins = on_gpu < time_on(Device::Kind::cpu);
        monitor.set_note(gpu_wins ? "" : cpu_is_faster);
        return gpu_wins ? Device::Kind::cuda : Device::Kind::cpu;
    } catch (const DeviceError& error) {
        monitor.set_note(error.fault().error + ". " + error.fault().cause);
        return Device::Kind::cpu;
    }
}

void check_holder(const Device& asked, int card) {
    if (asked.kind == Device::Kind::cpu ||
        (asked.kind == Device::Kind::cuda && asked.index != card)) {
        throw std::invalid_argument("device is " + asked.name() + ", but the array is on " +
                                    Device{Device::Kind::cuda, card}.name());
    }
}

} // namespace pulsecomp
