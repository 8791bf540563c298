#include "ops/cfar/operation.h"

#include <fmt/core.h>

#include <cstring>
#include <random>

namespace pulsecomp::backend {

CfarOperation::CfarOperation(CfarPlan planned) : plan(std::move(planned)) {
    ports = {plan.port(Port::Role::input), plan.report_port()};
    slots = plan.slots;
    threads = plan.threads;
}

cpu::Steps CfarOperation::cpu_steps() const {
    return {cpu::make_cfar_step(plan)};
}

cuda::Steps CfarOperation::cuda_steps(const cuda::Card& card) const {
    if constexpr (PULSECOMP_CUDA) {
        return {cuda::make_cfar_step(plan, card)};
    }
    return {};
}

OperationPtr CfarOperation::halved() const {
    CfarPlan smaller = plan;
    smaller.intervals /= 2;
    return smaller.intervals > 0 ? std::make_shared<CfarOperation>(smaller) : nullptr;
}

Batch CfarOperation::test_batch(std::optional<std::size_t> hop) const {
    Batch batch;
    batch[port::maps].set_dense((hop ? 1 : plan.intervals) * plan.rows, plan.columns);
    batch[port::maps].parts.resize(1);
    return batch;
}

void CfarOperation::fill_test(const Batch& batch) const {
    // The long tail gives some detections at any threshold.
    fill_with_noise(batch[port::maps], sizeof(float), [](float x) { return 1 / (x + 1e-6F); });
}

void CfarOperation::check_test(const Batch& batch,
                               const std::function<const Batch&()>& on_cpu) const {
    check_reports(plan, batch, on_cpu());
}

void fill_with_noise(const Rows& rows, std::size_t value_bytes, float (*shape)(float)) {
    const std::span bytes(rows.data(), rows.values() * value_bytes);
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): the test must be the same in each run
    std::minstd_rand generator(1);
    for (std::size_t at = 0; at < bytes.size(); at += 4) {
        auto bits = static_cast<std::uint32_t>(generator() * 2654435761U);
        if (shape != nullptr) {
            bits = std::bit_cast<std::uint32_t>(shape(static_cast<float>(bits >> 8) * 0x1p-24F));
        }
        std::memcpy(&bytes[at], &bits, std::min(4UZ, bytes.size() - at));
    }
}

void check_reports(const CfarPlan& plan, const Batch& batch, const Batch& right) {
    for (std::size_t map = 0; map < plan.maps_in(batch); ++map) {
        const std::int64_t expected = plan.report(right, map).found;
        const std::int64_t found = plan.report(batch, map).found;
        // A cell within rounding of its threshold may go either way.
        if (std::abs(found - expected) > 2 + expected / 16) {
            throw wrong_result(
                fmt::format("map {} has {} detections, not {}", map, found, expected));
        }
    }
}

} // namespace pulsecomp::backend
