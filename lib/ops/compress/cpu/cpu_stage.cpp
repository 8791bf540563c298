#include "device/cpu/chain.h"
#include "ops/compress/cpu/correlator.h"

namespace pulsecomp::backend::cpu {
namespace {

class CpuStage final : public TaskStage {
public:
    explicit CpuStage(const Plan& plan)
        : TaskStage(plan.slots, plan.threads), correlator_(plan), one_slot_(plan.slots == 1) {}
    ~CpuStage() override { drop_all(); }

    StageInfo info() const override { return correlator_.info(); }
    std::function<void()> retune(const Taps& taps) override { return correlator_.retune(taps); }

    void submit(std::size_t slot, const Batch& batch) override {
        const Correlator::Split split = correlator_.split(batch);
        start(slot, split.pieces(), one_slot_ && split.pieces() == 1,
              [this, &batch, split](std::size_t piece, std::size_t worker) {
                  correlator_.run(batch, split, piece, worker);
              });
    }

private:
    Correlator correlator_;
    bool one_slot_;
};

} // namespace

std::unique_ptr<Stage> make_stage(const Plan& plan) {
    return std::make_unique<CpuStage>(plan);
}

} // namespace pulsecomp::backend::cpu
