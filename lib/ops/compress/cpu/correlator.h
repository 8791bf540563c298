#pragma once

#include "ops/compress/cpu/live_filter.h"

#include <memory>
#include <span>

namespace pulsecomp::backend::cpu {

/// The arithmetic of compression on the CPU, cut into pieces that threads can share.
class Correlator {
public:
    /// How a batch is cut up.
    struct Split {
        std::size_t rows = 0;
        std::size_t segments = 0; ///< For each row.
        std::size_t groups = 0;   ///< Of references, for each segment.
        std::size_t items = 0;
        std::size_t items_per_piece = 0;

        std::size_t pieces() const { return ceil_div(items, items_per_piece); }
    };

    explicit Correlator(const CompressPlan& plan);

    void describe(StageInfo& info) const;
    /// As Stage::retune().
    std::function<void()> retune(const TapsPtr& taps);

    Split split(const Batch& batch) const;
    /// Computes one piece. No two threads may use the same `worker` at once.
    void run(const Batch& batch, const Split& split, std::size_t piece, std::size_t worker);

private:
    struct Scratch {
        AlignedSamples points;
        AlignedSamples spectrum;    ///< For a bank.
        AlignedSamples signal;      ///< For input or output that is not plain samples.
        AlignedSamples totals, sum; ///< For presumming.
        std::optional<LiveFilter> live;
    };
    struct Segment {
        std::size_t channel, row, first_bin, bins;
    };

    std::size_t host_bytes() const;
    std::size_t filter_number(const Batch& batch, std::size_t pulse) const;
    Sample phase(const Batch& batch, std::size_t pulse) const;
    Segment locate(const Batch& batch, const Split& split, std::size_t item) const;
    Upcoming::Range input_of(const Batch& batch, const Segment& segment) const;
    std::span<const Sample> read(const Batch& batch, const Segment& segment, std::size_t pulse,
                                 Sample* signal) const;
    void load(const Batch& batch, const Segment& segment, std::size_t pulse, Scratch& scratch,
              Sample* points) const;
    void load_finite(const Batch& batch, const Segment& segment, Scratch& scratch) const;
    const Sample* filter(const Batch& batch, const Segment& segment, std::size_t pulse,
                         std::size_t reference, Scratch& scratch) const;
    void sum_products(const Batch& batch, const Segment& segment, std::size_t reference,
                      Scratch& scratch) const;
    void write(const Sample* points, std::size_t bins, Scratch& scratch, std::byte* out) const;

    CompressPlan plan_;
    Transform transform_;
    std::size_t hop_;
    std::vector<Scratch> scratch_;
    TapsPtr taps_;
    std::shared_ptr<AlignedSamples> spectra_;
};

} // namespace pulsecomp::backend::cpu
