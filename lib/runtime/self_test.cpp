#include "runtime/self_test.h"

#include "runtime/stages.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

namespace pulsecomp {
namespace {

/// Returns whether batch `oldest` is done.
bool advance_in_order(backend::Stage& stage, std::size_t oldest, std::size_t end,
                      std::size_t slots) {
    backend::Progress progress = stage.advance(oldest % slots);
    const bool done = progress == backend::Progress::done;
    while (progress == backend::Progress::delivering && ++oldest < end) {
        progress = stage.advance(oldest % slots);
    }
    return done;
}

} // namespace

TestBatch::TestBatch(const backend::Operation& operation, std::optional<int> card,
                     std::optional<std::size_t> hop)
    : batch(operation.test_batch(hop)), operation_(operation), hop_(hop) {
    constexpr std::size_t line = 64;
    const auto room_for = [&](const backend::Port& port) {
        return ceil_div(batch[port.name].values() * port.value_bytes, line) * line;
    };
    std::size_t bytes = 0;
    for (const backend::Port& port : operation.ports) {
        bytes += room_for(port);
    }
    check_host_memory("the self-test", bytes);
    // All ones is NaN, so that a missed output shows.
    memory_ = std::make_shared<std::vector<std::byte>>(bytes, std::byte{0xff});
    std::byte* next = memory_->data();
    lock_ = card ? backend::cuda::page_lock(next, bytes, memory_, *card) : nullptr;
    batch.locked = lock_ != nullptr;
    for (const backend::Port& port : operation.ports) {
        backend::Rows& rows = batch[port.name];
        for (std::size_t part = 0; part < rows.parts.size(); ++part) {
            rows.parts[part] = next + part * rows.count * rows.length * port.value_bytes;
        }
        next += room_for(port);
    }
    operation.fill_test(batch);
}

void TestBatch::check() const {
    std::optional<TestBatch> twin;
    std::unique_ptr<backend::Stage> cpu;
    operation_.check_test(batch, [&]() -> const backend::Batch& {
        if (!twin) {
            cpu = make_cpu_stage(operation_);
            run_alone(*cpu, twin.emplace(operation_, std::nullopt, hop_).batch);
        }
        return twin->batch;
    });
}

void run_batches(backend::Stage& stage, std::span<backend::Batch* const> batches, std::size_t count,
                 Seconds deadline) {
    const std::size_t slots = batches.size();
    try {
        for (std::size_t submitted = 0, done = 0; done < count; ++done) {
            for (; submitted < std::min(count, done + slots); ++submitted) {
                stage.submit(submitted % slots, *batches[submitted % slots]);
            }
            const auto began = Clock::now();
            for (Seconds age{0}; !advance_in_order(stage, done, submitted, slots);) {
                if (age > deadline) {
                    throw DeviceError({"self-test",
                                       fmt::format("no result after {} s", deadline.count()),
                                       "The GPU is stalled or kept busy by another program."});
                }
                stage.wait(done % slots, age);
                age = Clock::now() - began;
            }
        }
    } catch (const DeviceError&) {
        stage.abandon(deadline);
        throw;
    }
}

} // namespace pulsecomp
