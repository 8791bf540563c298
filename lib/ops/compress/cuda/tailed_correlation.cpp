// A pulse's last segment may hold few bins, and those meet only the reference's first taps before
// the pulse ends. A second, smaller transform does them.

#include "ops/compress/cuda/correlation.h"
#include "ops/compress/taps.h"

namespace pulsecomp::backend::cuda {
namespace {

class TailedCorrelation final : public Correlation {
public:
    TailedCorrelation(std::unique_ptr<Correlation> body, std::size_t body_points,
                      const CompressPlan& tail_plan, const Choice& tail, const Card& card)
        : body_(std::move(body)), tail_(make_correlation(tail_plan, tail, card)),
          body_points_(body_points), blank_(blank_job(tail_plan, tail.size)),
          most_bins_(static_cast<int>(tail_plan.bins)) {}

    std::vector<Sample> spectra(const Taps& taps) const override {
        std::vector<Sample> both = body_->spectra(taps);
        const std::vector<Sample> tail =
            tail_->spectra(slice(taps, {0, static_cast<std::size_t>(blank_.length)}));
        both.insert(both.end(), tail.begin(), tail.end());
        return both;
    }

    void enqueue(const Job& job, const float2* spectra, const Queue& queue) override {
        Job body = job;
        body.bins = static_cast<int>(job.segments - 1) * job.hop;
        Job tail = job;
        tail.out = static_cast<std::byte*>(job.out) + body.bins * size_of(job.output);
        tail.start += body.bins;
        tail.bins -= body.bins;
        tail.length = blank_.length;
        tail.hop = blank_.hop;
        // A batch need not have the very shape that was planned for.
        if (body.bins == 0 || tail.bins > most_bins_ ||
            std::min(job.length, job.samples - tail.start) > tail.length) {
            body_->enqueue(job, spectra, queue);
            return;
        }
        const unsigned channels = job.channels();
        body.count_items(channels);
        tail.count_items(channels);
        body_->enqueue(body, spectra, queue);
        tail_->enqueue(tail, spectra + body_points_, queue);
    }

    std::size_t device_bytes() const override {
        return body_->device_bytes() + tail_->device_bytes();
    }

private:
    std::unique_ptr<Correlation> body_;
    std::unique_ptr<Correlation> tail_;
    std::size_t body_points_; ///< In all of its spectra.
    Job blank_;
    int most_bins_;
};

} // namespace

std::unique_ptr<Correlation> make_tailed(const CompressPlan& plan, const Choice& body,
                                         const Choice& tail, const Card& card) {
    return std::make_unique<TailedCorrelation>(make_correlation(plan, body, card),
                                               plan.taps.count() * body.size, tail_plan(plan, body),
                                               tail, card);
}

} // namespace pulsecomp::backend::cuda
