#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace pulsecomp {

/// What went wrong on a GPU.
struct Fault {
    std::string stage;   ///< Where: "upload", "kernel", "download", "allocate", ...
    std::string error;   ///< What the driver or one of our checks reported.
    std::string cause;   ///< The likely cause, in plain words.
    bool sticky = false; ///< The GPU is unusable until the process restarts.

    std::string message() const { return stage + ": " + error + ". " + cause; }
};

/// Hears of each fault that the CPU has made good, and of none once work is back on the GPU.
using FaultWatcher = std::function<void(const std::optional<Fault>&)>;

/// A GPU is missing or has failed. Bad arguments throw std::invalid_argument instead.
class DeviceError : public std::runtime_error {
public:
    explicit DeviceError(Fault fault)
        : std::runtime_error(fault.message()), fault_(std::move(fault)) {}

    const Fault& fault() const { return fault_; }

private:
    Fault fault_;
};

} // namespace pulsecomp
