#include "device/cuda/step.h"

#include <cstring>

namespace pulsecomp::backend::cuda {

Chain::Chain(const Operation& operation, const Card& card, bool with_tables)
    : card_(card), ports_(operation.ports) {
    for (const Port& port : ports_) {
        std::vector<Memory>& memory = memory_.emplace_back();
        if (port.role == Port::Role::internal) {
            memory.push_back(zeros_on_device(port.bytes()));
        }
        const bool on_host =
            port.role == Port::Role::report || (with_tables && port.role == Port::Role::table);
        for (std::size_t slot = 0; on_host && slot < operation.slots; ++slot) {
            memory.emplace_back(port.bytes(), Memory::Kind::pinned);
        }
    }
    steps_ = operation.cuda_steps(card);
}

StageInfo Chain::info() const {
    StageInfo info{{Device::Kind::cuda, card_.index}, card_.name, ""};
    for (std::size_t port = 0; port < ports_.size(); ++port) {
        (ports_[port].role == Port::Role::internal ? info.device_bytes : info.host_bytes) +=
            memory_[port].size() * ports_[port].bytes();
    }
    for (const auto& step : steps_) {
        step->describe(info);
    }
    return info;
}

std::function<void(cudaStream_t)> Chain::retune(const std::any& coefficients) {
    std::vector<std::function<void(cudaStream_t)>> installs;
    for (const auto& step : steps_) {
        if (auto install = step->retune(coefficients)) {
            installs.push_back(std::move(install));
        }
    }
    return [installs](cudaStream_t stream) {
        for (const auto& install : installs) {
            install(stream);
        }
    };
}

void Chain::enqueue(std::size_t slot, Batch& batch, Batch& on_card, const Queue& queue) {
    batch.serial = on_card.serial = ++batches_;
    for (std::size_t number = 0; number < ports_.size(); ++number) {
        const Port& port = ports_[number];
        if (memory_[number].empty()) {
            continue;
        }
        void* own = memory_[number][slot % memory_[number].size()].get();
        Rows& given = batch[port.name];
        if (port.role != Port::Role::table) {
            given.own = on_card[port.name].own = own;
        } else if (!given.parts.empty()) {
            std::memcpy(own, given.data(), given.values() * port.value_bytes);
            on_card[port.name].parts.assign(1, own);
        }
    }
    for (const auto& step : steps_) {
        step->enqueue(on_card, queue);
    }
}

} // namespace pulsecomp::backend::cuda
