#pragma once

#include "device/cuda/cufft_plan.h"
#include "device/cuda/queue.h"
#include "ops/compress/cuda/kernels.h"
#include "ops/compress/cuda/planner.h"
#include "ops/compress/cuda/spectra.h"

namespace pulsecomp::backend::cuda {

/// One way to correlate rows on the device. Its card must be current in every call but spectra().
class Correlation {
public:
    Correlation() = default;
    Correlation(const Correlation&) = delete;
    Correlation& operator=(const Correlation&) = delete;
    virtual ~Correlation() = default;

    /// The spectra of `taps`, laid out as this method reads them. Any thread may call it.
    virtual std::vector<Sample> spectra(const Taps& taps) const = 0;
    virtual void enqueue(const Job& job, const float2* spectra, const Queue& queue) = 0;
    virtual std::size_t device_bytes() const = 0;
};

/// A fused kernel with its twiddles.
class FusedPass {
public:
    FusedPass(int size, Fused variant, const Card& card);

    const Kernel& kernel() const { return kernel_; }
    std::size_t device_bytes() const { return twiddles_.size(); }
    FusedParams params(const Job& job, const float2* spectra) const;
    void enqueue(const Job& job, const float2* spectra, const Queue& queue) const;
    /// For the variants that take a Live reference.
    void enqueue(const Job& job, const LiveRows& live, const Queue& queue) const;

private:
    Kernel kernel_;
    Memory twiddles_;
    unsigned wave_; ///< Thread blocks that the card runs at once.
    Card card_;
};

/// A cuFFT plan for runs of `items` transforms, with the memory that it reads and writes.
struct CufftRuns {
    /// `most` is the most items that a job will have.
    CufftRuns(int size, std::size_t most, const Card& card);

    std::size_t device_bytes() const {
        return signal.size() + spectrum.size() + plan.device_bytes();
    }

    std::size_t items;
    CufftPlan plan;
    Memory signal;
    Memory spectrum;
};

/// A job with what the plan and the FFT's size settle filled in.
Job blank_job(const CompressPlan& plan, std::size_t fft_size);

/// Calls `visit` with `job` cut into runs of at most `items` items.
template <class Visit>
void for_each_run(const Job& job, std::size_t items, Visit visit) {
    for (std::size_t done = 0; done < job.items; done += items) {
        Job run = job;
        run.first_item += static_cast<unsigned>(done);
        run.items = static_cast<unsigned>(std::min<std::size_t>(items, job.items - done));
        visit(run);
    }
}

/// The most items of so many `points` for one launch. Under a watchdog, that takes milliseconds
/// even on a weak card.
inline std::size_t items_per_launch(std::size_t points, const Card& card) {
    return ceil_div(std::size_t{1} << (card.watchdog ? 23 : 36), points);
}

std::unique_ptr<Correlation> make_correlation(const CompressPlan& plan, const Choice& choice,
                                              const Card& card);
/// Its spectra are the body's, and then the tail's.
std::unique_ptr<Correlation> make_tailed(const CompressPlan& plan, const Choice& body,
                                         const Choice& tail, const Card& card);

// `items` is the most that a job will have.
std::unique_ptr<Correlation> make_fused(const CompressPlan& plan, int size, const Card& card);
std::unique_ptr<Correlation> make_split(const CompressPlan& plan, int size, const Card& card,
                                        std::size_t items);
std::unique_ptr<Correlation> make_cufft(int size, const Card& card, std::size_t items);

} // namespace pulsecomp::backend::cuda
