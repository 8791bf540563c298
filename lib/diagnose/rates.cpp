#include <pulsecomp/doppler.h>
#include <pulsecomp/limits.h>
#include <pulsecomp/rates.h>

#include "core/random_input.h"
#include "diagnose/workloads.h"
#include "runtime/stream_core.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace pulsecomp {
namespace {

constexpr Seconds timing_span(0.3);

/// Stands for a flowgraph whose other blocks take no time: the input buffers are always full of
/// noise, and the output buffers always empty.
class IdealFlowgraph final : public StreamBuffers {
public:
    explicit IdealFlowgraph(const Workload::Streaming& block)
        : layout_(block.cutter->layout()), format_(block.options.input_format),
          core_(*block.cutter, block.operation, block.options) {
        // Each buffer is twice its ring's size, as GNU Radio's double mapping is.
        std::mt19937_64 random;
        for (const std::size_t item_bytes : layout_.input_item_bytes) {
            const std::size_t samples = 2 * layout_.input_ring * item_bytes / size_of(format_);
            inputs_.push_back(page_locked(random_input(format_, samples, random)));
        }
        for (std::size_t port = 0; block.with_outputs && port < layout_.outputs; ++port) {
            const std::size_t bytes = 2 * layout_.output_ring * layout_.output_item_bytes;
            check_host_memory("an output buffer", bytes);
            outputs_.push_back(page_locked(std::vector<std::byte>(bytes)));
        }
        const bool locked = locks_.size() == inputs_.size() + outputs_.size();
        core_.start(layout_.input_ring, layout_.output_ring, locked, false);
    }
    IdealFlowgraph(const IdealFlowgraph&) = delete;
    IdealFlowgraph& operator=(const IdealFlowgraph&) = delete;
    ~IdealFlowgraph() override { core_.stop(); }

    Input input() override { return {layout_.input_ring - 1, false}; }
    std::size_t space() override { return layout_.output_ring - 1; }
    PulseFacts facts(std::size_t offset) override {
        PulseFacts pulse;
        pulse.index = consumed_ + offset;
        return pulse;
    }

    /// Gives the block one turn, and returns the samples that it consumed in each channel.
    std::size_t run_once() {
        std::vector<const void*> in;
        for (std::size_t port = 0; port < inputs_.size(); ++port) {
            in.push_back(inputs_[port]->data() +
                         consumed_ % layout_.input_ring * layout_.input_item_bytes[port]);
        }
        std::vector<void*> out;
        for (const Buffer& buffer : outputs_) {
            out.push_back(buffer->data() +
                          produced_ % layout_.output_ring * layout_.output_item_bytes);
        }
        const StreamCore::Released released = core_.work(*this, in, out, layout_.output_ring);
        consumed_ += released.consumed;
        produced_ += released.produced;
        return released.consumed * layout_.input_item_bytes[0] / size_of(format_);
    }

    Stats stats() const { return core_.monitor().stats(); }

private:
    using Buffer = std::shared_ptr<std::vector<std::byte>>;

    /// The memory stays as it is if the block has no card, or the host refuses.
    Buffer page_locked(std::vector<std::byte> memory) {
        auto buffer = std::make_shared<std::vector<std::byte>>(std::move(memory));
        if (const auto card = core_.card()) {
            if (auto lock =
                    backend::cuda::page_lock(buffer->data(), buffer->size(), buffer, *card)) {
                locks_.push_back(std::move(lock));
            }
        }
        return buffer;
    }

    const StreamLayout& layout_;
    InputFormat format_;
    StreamCore core_;
    std::vector<Buffer> inputs_;
    std::vector<Buffer> outputs_;
    std::vector<std::shared_ptr<void>> locks_;
    std::uint64_t consumed_ = 0;
    std::uint64_t produced_ = 0;
};

/// What `step` returns, for each second, once it is warm.
template <class Step>
double rate_of(Step step) {
    const auto over = [&](Seconds span) {
        double done = 0;
        Seconds spent{0};
        while (spent < span) {
            spent += time_of([&] { done += static_cast<double>(step()); });
        }
        return done / spent.count();
    };
    over(timing_span / 3);
    return over(timing_span);
}

void time_workload(Workload& workload, Rates& rates) {
    rates.array = rate_of([&] {
        workload.call();
        return workload.samples();
    });
    rates.call_seconds = static_cast<double>(workload.samples()) / rates.array;
    Stats stats = workload.stats();
    if (const Workload::Streaming block = workload.streaming(); block.cutter) {
        IdealFlowgraph flowgraph(block);
        rates.block = rate_of([&] { return flowgraph.run_once(); });
        stats = flowgraph.stats();
    }
    rates.device_name = stats.device_name;
    rates.method = stats.method;
}

} // namespace

std::vector<std::string> operation_names() {
    std::vector<std::string> names;
    std::ranges::transform(workload_kinds(), std::back_inserter(names), &WorkloadKind::name);
    return names;
}

OperationRates measure_rates(std::string_view operation, const JobSizes& sizes,
                             const Options& options) {
    const auto kind = std::ranges::find(workload_kinds(), operation, &WorkloadKind::name);
    if (kind == workload_kinds().end()) {
        throw std::invalid_argument(fmt::format("unknown operation '{}'; choose from {}", operation,
                                                fmt::join(operation_names(), ", ")));
    }
    check_size("the reference's length", sizes.reference_length, max_reference_length);
    check_size("the bank's size", sizes.bank, max_filter_samples / sizes.reference_length);
    check_size("the number of pulses in an interval", sizes.interval, max_interval_pulses);
    options.validate();

    OperationRates measured;
    std::vector<float> from_cpu;
    for (const Device::Kind device : {Device::Kind::cpu, Device::Kind::cuda}) {
        Options chosen = options;
        chosen.on_fault = OnFault::stop;
        chosen.device.kind = device;
        Rates& rates = measured.devices.emplace_back();
        rates.device = chosen.device;
        try {
            const auto workload = kind->make(sizes, chosen, 0);
            measured.job = workload->description();
            time_workload(*workload, rates);
            if (options.device.kind == Device::Kind::cpu) {
                break;
            }
            if (device == Device::Kind::cpu) {
                from_cpu = workload->result();
            } else {
                rates.difference = difference(workload->result(), from_cpu);
            }
        } catch (const DeviceError& error) {
            rates.fault = error.fault();
        }
    }
    return measured;
}

} // namespace pulsecomp
