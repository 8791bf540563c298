#pragma once

#include "ops/compress/cuda/correlation.h"

namespace pulsecomp::backend::cuda {

/// Correlates rows with Live references on the device. Unless one fused kernel does it all, it
/// first makes the references' spectra, which an ordinary Correlation then reads as a cycle.
/// Its card must be current in every call but spectra().
class LiveCorrelation {
public:
    LiveCorrelation(const CompressPlan& plan, const Choice& choice, const Card& card);

    /// The points in the spectrum of each stored filter. One that is a single tap needs only one.
    std::size_t stored_points() const { return flat_ ? 1 : choice_.size; }
    /// Those spectra, for LiveRows::stored. Any thread may call it.
    std::vector<Sample> spectra(const Taps& taps) const;

    /// It fills in what `live` says of scratch memory and of the stored filter's form.
    void enqueue(Job job, LiveRows live, const Queue& queue);
    std::size_t device_bytes() const;

private:
    void make_spectra(const Job& items, const LiveRows& live, const Queue& queue) const;

    Choice choice_;
    Card card_;
    bool flat_;
    std::unique_ptr<Correlation> correlation_;
    Memory made_;
    Memory shares_;

    // For each kind of choice, in turn:
    std::optional<FusedPass> fused_;
    SplitLiveKernels split_;
    Memory outer_twiddles_, inner_twiddles_;
    std::optional<CufftRuns> cufft_;
};

} // namespace pulsecomp::backend::cuda
