#pragma once

// Which device does the work. This is the one rule for "auto", with its constants.

#include "runtime/pipeline.h"

namespace pulsecomp {

/// Settles "auto" with `time_on` each device, and notes why if the CPU wins. A GPU that fails
/// loses.
Device::Kind faster_device(Monitor& monitor, const std::function<Seconds(Device::Kind)>& time_on);

/// What arrays of one shape have cost on the CPU so far.
struct CpuRecord {
    Seconds total{0};
    Seconds fastest_call = Seconds::max();
};

/// Whether the CPU has spent, or will spend, longer on arrays than a race with the GPU costs.
/// `to_come` is an estimate, which covers the whole job if `length_known`.
bool race_may_pay(const CpuRecord& record, Seconds to_come, bool length_known,
                  const Options& options);

/// A pipeline for a stream, on the device that the options call for. Its stages are self-tested,
/// and so warm. Throws DeviceError if a GPU was asked for by name and cannot be used.
std::shared_ptr<Pipeline> place_stream(backend::OperationPtr operation, const Options& options,
                                       const std::shared_ptr<Monitor>& monitor);

/// Throws std::invalid_argument unless `asked` allows the card that holds an array.
void check_holder(const Device& asked, int card);

} // namespace pulsecomp
