#pragma once

#include <pulsecomp/error.h>
#include <pulsecomp/options.h>

#include <optional>
#include <string>
#include <vector>

/// What `pulsecomp bench` measures. Any thread may call these.
namespace pulsecomp {

/// The sizes of a job on random data. Each operation takes those that apply to it.
struct JobSizes {
    std::size_t reference_length = 1024;
    /// Without it, a stored reference meets one continuous stream, and the other operations take
    /// pulses of three times the reference's length, or 1,024 samples if that is more.
    std::optional<std::size_t> samples_per_pulse = std::nullopt;
    /// In the array, for each channel. By default they make `array_samples` in all.
    std::optional<std::size_t> pulses = std::nullopt;
    std::size_t array_samples = std::size_t{1} << 24;
    std::size_t bank = 1;
    std::size_t interval = 64; ///< Pulses in each range-Doppler map.
};

/// What one device sustains, in input samples a second for each channel.
struct Rates {
    Device device;
    std::string device_name;
    std::string method;
    /// In a block whose neighbours keep up. Empty if the operation has no block.
    std::optional<double> block;
    double array = 0;           ///< From one array in ordinary host memory to another.
    double call_seconds = 0;    ///< The time of one call on that array.
    double difference = 0;      ///< Of the array's result from the CPU's, relative to it.
    std::optional<Fault> fault; ///< Why the device could not be timed.
};

struct OperationRates {
    std::string job;            ///< The operation and its sizes, in words.
    std::vector<Rates> devices; ///< The CPU first.
};

/// The operations that can be timed, which are also those that diagnose() tests.
std::vector<std::string> operation_names();

/// Times one of them on the CPU and the options' GPU. Throws std::invalid_argument if it cannot
/// take these sizes and options.
OperationRates measure_rates(std::string_view operation, const JobSizes& sizes,
                             const Options& options);

} // namespace pulsecomp
