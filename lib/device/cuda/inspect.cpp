#include "device/cuda/card.h"
#include "device/cuda/resources.h"

#include <fmt/core.h>

namespace pulsecomp::backend::cuda {
namespace {

std::string version_text(int version) {
    return version == 0 ? "" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

LinkSpeed measure_link() {
    constexpr std::size_t bytes = std::size_t{16} << 20;
    constexpr int copies = 8;
    const Memory host(2 * bytes, Memory::Kind::pinned);
    const Memory card = on_device(host.get(), host.size());
    const Stream up;
    const Stream down;
    const auto rate = [&](bool upward, bool downward) {
        Seconds best = Seconds::max();
        for (int run = 0; run < 5; ++run) {
            const auto began = Clock::now();
            for (int copy = 0; copy < copies; ++copy) {
                if (upward) {
                    check(cudaMemcpyAsync(card.get(), host.get(), bytes, cudaMemcpyHostToDevice,
                                          up.get()),
                          "upload");
                }
                if (downward) {
                    check(cudaMemcpyAsync(host.get() + bytes, card.get() + bytes, bytes,
                                          cudaMemcpyDeviceToHost, down.get()),
                          "download");
                }
            }
            // Spinning, because a sleep would count as time on the link.
            while (!up.idle("upload") || !down.idle("download")) {
                if (Clock::now() - began > Seconds(10)) {
                    up.abandon();
                    down.abandon();
                    fail(cudaErrorTimeout, "link");
                }
            }
            best = std::min<Seconds>(best, Clock::now() - began);
        }
        return copies * bytes / best.count();
    };
    return {rate(true, false), rate(false, true), rate(true, true)};
}

void examine(CardReport& report) {
    const Card card = describe_card(report.index);
    report.name = card.name;
    report.capability = fmt::format("{}.{}", card.major, card.minor);
    report.watchdog = card.watchdog;
    usable_card(card.index);
    report.has_code = true;

    const CardScope scope(card.index);
    check(cudaMemGetInfo(&report.free_bytes, &report.total_bytes), "start");
    const auto probe = std::make_shared<std::vector<std::byte>>(std::size_t{1} << 20);
    report.page_locking = page_lock(probe->data(), probe->size(), probe, card.index) != nullptr;
    report.link = measure_link();
}

} // namespace

Diagnosis inspect() {
    Diagnosis diagnosis;
    diagnosis.toolkit = version_text(CUDART_VERSION);
    diagnosis.architectures = PULSECOMP_ARCHITECTURES;
    try {
        diagnosis.cards.resize(card_count());
    } catch (const DeviceError& error) {
        diagnosis.fault = error.fault();
    }
    diagnosis.driver = version_text(driver_version());
    for (int index = 0; CardReport& report : diagnosis.cards) {
        report.index = index++;
        try {
            examine(report);
        } catch (const DeviceError& error) {
            report.fault = error.fault();
        }
    }
    return diagnosis;
}

} // namespace pulsecomp::backend::cuda
