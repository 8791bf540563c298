#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace pulsecomp {

struct Stats {
    std::string device;        ///< In use now: "cpu" or "cuda:N".
    std::string device_name;   ///< Such as "NVIDIA H100".
    std::string method;        ///< Such as "fused 4096": the algorithm and its FFT size.
    std::string note;          ///< Why "auto" chose the CPU, if it did.
    std::uint64_t samples = 0; ///< Input samples finished, over all channels.
    std::uint64_t batches = 0;
    /// Pulses whose live reference was all zero or not finite. Their output is zero.
    std::uint64_t lost_pulses = 0;
    std::uint64_t faults = 0;
    std::string last_fault;
    std::string error; ///< Why a block stopped; empty while it has not.
    /// Seconds from a batch's submission to its output. Percentiles cover the last 4,096 batches.
    double latency_p50 = 0;
    double latency_p99 = 0;
    double latency_max = 0;
    std::size_t host_bytes = 0;
    std::size_t device_bytes = 0;
};

} // namespace pulsecomp
