#include <pulsecomp/cfar.h>

#include "ops/cfar/lost_cells.h"
#include "ops/cfar/map_job.h"
#include "ops/cfar/operation.h"
#include "ops/cfar/peak_fit.h"
#include "ops/cfar/thresholds.h"

#include <atomic>
#include <bit>
#include <mutex>

namespace pulsecomp {
namespace {

/// One pass over the caller's maps.
class CfarJob final : public MapJob {
public:
    struct Found {
        std::vector<backend::Hit> hits;
        bool improper; ///< As in Report.
    };

    CfarJob(const backend::CfarPlan& plan, const float* power, std::size_t maps, bool on_card)
        : MapJob(maps, plan.cells(), plan.cap, on_card), plan_(plan), power_(power) {}

    Seconds cpu_time_per_sample() const override { return Seconds(1e-9); }

    void take(const backend::Batch& batch, Monitor& /*monitor*/) override {
        for (std::size_t map = 0; map < plan_.maps_in(batch); ++map) {
            const backend::Report& report = plan_.report(batch, map);
            most_hits = std::max<std::size_t>(most_hits, report.found);
            found.push_back({sorted_hits(report, plan_), report.improper != 0});
        }
    }

    std::vector<Found> found;  ///< For each map.
    std::size_t most_hits = 0; ///< In one map, including those that had no room.

private:
    backend::OperationPtr plan_batches(std::size_t intervals, std::size_t slots,
                                       bool /*thorough*/) const override {
        backend::CfarPlan plan = plan_;
        plan.intervals = intervals;
        plan.slots = slots;
        return std::make_shared<backend::CfarOperation>(plan);
    }

    std::size_t full_batch(const backend::Operation& operation) const override {
        return static_cast<const backend::CfarOperation&>(operation).plan.intervals;
    }

    void describe_intervals(const backend::Operation& /*operation*/, std::size_t first,
                            std::size_t count, backend::Batch& batch) const override {
        batch[backend::port::maps].set_dense(count * plan_.rows, plan_.columns);
        batch[backend::port::maps].add_part(power_ + first * plan_.cells());
    }

    const backend::CfarPlan& plan_;
    const float* power_;
};

const Options& checked(const Options& options) {
    options.validate();
    check_whole_intervals(options);
    return options;
}

} // namespace

class Cfar::Impl {
public:
    Impl(CfarWindow window, double pfa, const MapNoise& noise, const Options& options)
        : runner_(checked(options)) {
        // A guard this wide is for a response so wide that noise ripples its top.
        constexpr int wide_guard = 8;
        window.merged_columns = window.guard_columns >= wide_guard ? window.guard_columns : 0;
        plan_.thresholds = std::make_shared<const backend::Thresholds>(make_thresholds(
            window, pfa, noise.looks, steady_noise(window.rows, noise.doppler_correlation),
            steady_noise(window.columns, noise.range_correlation)));
        mender_.emplace(*plan_.thresholds, pfa, noise.looks);
        level_ = estimate_level(window, noise.looks);
        plan_.rows = window.rows;
        plan_.columns = window.columns;
        plan_.threads = backend::cpu::thread_count(options.threads);
        const auto usual_hits = (2 * pfa + 1e-3) * static_cast<double>(plan_.cells());
        plan_.cap = std::min(32 + static_cast<std::size_t>(usual_hits), plan_.cells());
    }

    std::vector<Detection> search(const float* power, std::size_t maps,
                                  std::optional<CudaStream> stream) {
        const std::lock_guard lock(mutex_);
        std::vector<CfarJob::Found> found = find_all(power, maps, stream);
        std::vector<Detection> detections;
        std::size_t lost = 0;
        for (std::size_t map = 0; map < maps; ++map) {
            if (found[map].improper) {
                lost +=
                    mender_->mend(on_host(power + map * plan_.cells(), stream), found[map].hits);
            }
            for (const backend::Hit& hit : found[map].hits) {
                detections.push_back(locate(hit));
                detections.back().map = map;
            }
        }
        lost_cells += lost;
        return detections;
    }

    const Monitor& monitor() const { return runner_.monitor(); }

    std::atomic<std::uint64_t> lost_cells = 0;

private:
    /// Every hit is wanted, so a crowded map means another pass with more room.
    std::vector<CfarJob::Found> find_all(const float* power, std::size_t maps,
                                         std::optional<CudaStream> stream) {
        for (;;) {
            CfarJob job(plan_, power, maps, stream.has_value());
            runner_.run(job, stream);
            if (job.most_hits <= plan_.cap) {
                return std::move(job.found);
            }
            plan_.cap = std::min(std::bit_ceil(job.most_hits + job.most_hits / 8), plan_.cells());
        }
    }

    std::vector<float> on_host(const float* map, std::optional<CudaStream> stream) const {
        if (!stream) {
            return {map, map + plan_.cells()};
        }
        std::vector<float> copy(plan_.cells());
        backend::cuda::download(copy.data(), map, copy.size() * sizeof(float), stream->device,
                                stream->handle);
        return copy;
    }

    Detection locate(const backend::Hit& hit) const {
        const bool group = plan_.thresholds->window.group;
        return to_detection(hit, plan_, level_,
                            group ? PeakFit().offset(doppler_neighbours(hit)) : 0,
                            group ? PeakFit().offset(range_neighbours(hit)) : 0);
    }

    std::mutex mutex_;
    ArrayRunner runner_;
    double level_ = 1; ///< As estimate_level().
    backend::CfarPlan plan_;
    std::optional<LostCellMender> mender_;
};

Cfar::Cfar(Cells shape, Cells guard, Cells train, CfarOptions options, const MapNoise& noise,
           const Options& engine)
    : impl_(std::make_unique<Impl>(make_window(shape, guard, train, options), options.pfa, noise,
                                   engine)) {}
Cfar::~Cfar() = default;
Cfar::Cfar(Cfar&&) noexcept = default;
Cfar& Cfar::operator=(Cfar&&) noexcept = default;

std::vector<Detection> Cfar::operator()(const float* power, std::size_t maps) {
    return impl_->search(power, maps, std::nullopt);
}

std::vector<Detection> Cfar::operator()(const float* power, std::size_t maps, CudaStream stream) {
    return impl_->search(power, maps, stream);
}

std::uint64_t Cfar::lost_cells() const {
    return impl_->lost_cells;
}

Stats Cfar::stats() const {
    return impl_->monitor().stats();
}

std::uint64_t Cfar::faults() const {
    return impl_->monitor().faults();
}

} // namespace pulsecomp
