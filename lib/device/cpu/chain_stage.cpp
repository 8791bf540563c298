// The CPU's stage. Each batch is one task for the thread pool, which runs through every phase of
// every step. Pieces are claimed in order, so a piece can safely wait for the phase before its own.

#include "device/cpu/step.h"
#include "device/thread_pool.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cstdlib>

namespace pulsecomp::backend::cpu {
namespace {

/// Below this many input values, waking other threads for each phase costs more than they save.
constexpr std::size_t fewest_to_share = 16384;

bool needs_own_memory(const Port& port) {
    return port.role == Port::Role::internal || port.role == Port::Role::report ||
           port.role == Port::Role::optional_output;
}

/// Zeros that begin on a cache line. Their pages cost nothing until they are touched.
std::shared_ptr<void> zeroed_lines(std::size_t bytes) {
    constexpr std::size_t line = 64;
    std::size_t room = bytes + line;
    void* first = std::calloc(room, 1);
    if (first == nullptr) {
        throw std::bad_alloc();
    }
    const std::shared_ptr<void> owner(first, std::free);
    return {owner, std::align(line, bytes, first, room)};
}

class ChainStage final : public Stage {
public:
    explicit ChainStage(const Operation& operation)
        : ports_(operation.ports), threads_(operation.threads), slots_(operation.slots) {
        for (const Port& port : ports_) {
            own_bytes_ += needs_own_memory(port) ? slots_.size() * port.bytes() : 0;
        }
        if (own_bytes_ > 0) {
            check_host_memory("processing on the CPU", own_bytes_);
        }
        steps_ = operation.cpu_steps();
        for (Slot& slot : slots_) {
            for (const Port& port : ports_) {
                slot.own.push_back(needs_own_memory(port) ? zeroed_lines(port.bytes()) : nullptr);
            }
        }
    }
    ~ChainStage() override { drop_all(); }

    StageInfo info() const override {
        StageInfo info{{Device::Kind::cpu},
                       fmt::format("CPU, {} thread{}", threads_, threads_ == 1 ? "" : "s"),
                       ""};
        info.host_bytes = own_bytes_;
        for (const auto& step : steps_) {
            step->describe(info);
        }
        return info;
    }

    std::function<void()> retune(const std::any& coefficients) override {
        std::vector<std::function<void()>> installs;
        for (const auto& step : steps_) {
            if (auto install = step->retune(coefficients)) {
                installs.push_back(std::move(install));
            }
        }
        return [installs] { std::ranges::for_each(installs, [](auto& install) { install(); }); };
    }

    void submit(std::size_t index, Batch& batch) override {
        Slot& slot = slots_[index];
        batch.serial = ++batches_;
        for (std::size_t port = 0; port < ports_.size(); ++port) {
            batch[ports_[port].name].own = slot.own[port].get();
        }
        std::size_t pieces = 0;
        slot.phases.clear();
        for (const auto& step : steps_) {
            counts_.clear();
            step->begin(index, batch, counts_);
            for (std::size_t phase = 0; phase < counts_.size(); pieces += counts_[phase++]) {
                slot.phases.push_back({pieces, step.get(), phase});
            }
        }
        slot.finished = 0;
        const bool small =
            slot.phases.size() > 1 && batch[ports_[0].name].values() < fewest_to_share;
        const bool alone = slots_.size() == 1 && (pieces == 1 || small);
        slot.task =
            ThreadPool::shared(alone ? 1 : threads_)
                .submit(pieces, [&slot, &batch, index](std::size_t piece, std::size_t worker) {
                    run(slot, index, batch, piece, worker);
                });
    }

    Progress advance(std::size_t slot) override {
        return slots_[slot].task->done() ? Progress::done : Progress::computing;
    }

    void wait(std::size_t slot, Seconds /*age*/) override {
        for (std::size_t i = 0; i < slots_.size(); ++i) {
            const auto& task = slots_[(slot + i) % slots_.size()].task;
            if (task && task->run_one(0)) {
                return;
            }
        }
        slots_[slot].task->finish();
    }

    bool abandon(Seconds /*patience*/) noexcept override {
        drop_all();
        return true;
    }

    bool recover() override { return true; }

private:
    struct Phase {
        std::size_t first_piece;
        Step* step;
        std::size_t number; ///< Among that step's phases.
    };

    struct Slot {
        std::vector<std::shared_ptr<void>> own; ///< For each port.
        std::vector<Phase> phases;
        std::atomic<std::uint32_t> finished; ///< Pieces, but for those of the last phase.
        std::shared_ptr<Task> task;
    };

    static void run(Slot& slot, std::size_t index, const Batch& batch, std::size_t piece,
                    std::size_t worker) {
        const auto next = std::ranges::upper_bound(slot.phases, piece, {}, &Phase::first_piece);
        const Phase& phase = next[-1];
        for (std::uint32_t done = 0; (done = slot.finished.load()) < phase.first_piece;) {
            slot.finished.wait(done);
        }
        phase.step->run(batch, {index, phase.number, piece - phase.first_piece, worker});
        if (next != slot.phases.end() && ++slot.finished == next->first_piece) {
            slot.finished.notify_all();
        }
    }

    void drop_all() noexcept {
        for (const Slot& slot : slots_) {
            if (slot.task) {
                slot.task->cancel();
                slot.task->finish();
            }
        }
    }

    std::vector<Port> ports_;
    std::size_t threads_;
    std::size_t own_bytes_ = 0;
    Steps steps_;
    std::vector<Slot> slots_;
    std::vector<std::size_t> counts_;
    std::uint64_t batches_ = 0;
};

} // namespace

std::unique_ptr<Stage> make_stage(const Operation& operation) {
    return std::make_unique<ChainStage>(operation);
}

} // namespace pulsecomp::backend::cpu
