#pragma once

// Every operation, set to work on random data. `doctor` and `bench` both go through
// workload_kinds(), so a new operation needs one class and one row in workloads.cpp.

#include "runtime/stream_cutter.h"

#include <pulsecomp/rates.h>

namespace pulsecomp {

/// One operation on the device that its options name, with its input. The same sizes and seed give
/// the same input on every device. One thread at a time may call it.
class Workload {
public:
    /// What the operation's block would give to a StreamCore.
    struct Streaming {
        std::unique_ptr<StreamCutter> cutter; ///< Null if there is no such block.
        backend::OperationPtr operation;
        Options options;
        bool with_outputs = true; ///< Whether a flowgraph usually connects its stream outputs.
    };

    Workload() = default;
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    virtual ~Workload() = default;

    /// The operation and its sizes, in words.
    virtual std::string description() const = 0;
    /// Input samples or cells in one call, for each channel.
    virtual std::size_t samples() const = 0;
    /// Makes one call, as a user's program would.
    virtual void call() = 0;
    /// Makes one call, and returns its result as numbers that every device must agree on.
    virtual std::vector<float> result() = 0;
    virtual Stats stats() const = 0;
    virtual Streaming streaming() const { return {}; }
};

struct WorkloadKind {
    struct SelfTest {
        JobSizes sizes;
        Method method = Method::automatic;
    };

    const char* name;
    /// Throws std::invalid_argument if the operation cannot take these sizes and options.
    std::function<std::unique_ptr<Workload>(const JobSizes&, const Options&, std::uint64_t seed)>
        make;
    /// Small jobs that between them take each way through a card.
    std::vector<SelfTest> self_tests;
    /// Whether it takes pulses in intervals, each pulse longer than the reference and CFAR's
    /// window.
    bool makes_maps = false;
};

const std::vector<WorkloadKind>& workload_kinds();

/// How far one result() is from another, relative to that. It is infinite if their sizes differ.
double difference(std::span<const float> got, std::span<const float> right);

} // namespace pulsecomp
