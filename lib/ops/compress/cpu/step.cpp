#include "device/cpu/step.h"
#include "ops/compress/cpu/correlator.h"

namespace pulsecomp::backend::cpu {
namespace {

class CompressStep final : public Step {
public:
    explicit CompressStep(const CompressPlan& plan) : correlator_(plan), splits_(plan.slots) {}

    void describe(StageInfo& info) const override { correlator_.describe(info); }

    std::function<void()> retune(const std::any& coefficients) override {
        return correlator_.retune(std::any_cast<TapsPtr>(coefficients));
    }

    void begin(std::size_t slot, const Batch& batch, std::vector<std::size_t>& pieces) override {
        splits_[slot] = correlator_.split(batch);
        pieces.push_back(splits_[slot].pieces());
    }

    void run(const Batch& batch, const Piece& piece) override {
        correlator_.run(batch, splits_[piece.slot], piece.number, piece.worker);
    }

private:
    Correlator correlator_;
    std::vector<Correlator::Split> splits_;
};

} // namespace

std::shared_ptr<Step> make_compress_step(const CompressPlan& plan) {
    return std::make_shared<CompressStep>(plan);
}

} // namespace pulsecomp::backend::cpu
