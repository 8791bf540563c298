#include <pulsecomp/cfar.h>

#include "ops/cfar/lost_cells.h"
#include "ops/cfar/peak_fit.h"
#include "ops/cfar/thresholds.h"
#include "ops/detect/map_runner.h"

#include <atomic>
#include <bit>
#include <mutex>

namespace pulsecomp {

class Cfar::Impl {
public:
    Impl(CfarWindow window, double pfa, const MapNoise& noise, Options options)
        : options_(std::move(options)), group_(window.group),
          runner_(
              [this](std::size_t intervals, std::size_t slots) {
                  backend::MapPlan plan = plan_;
                  plan.intervals = intervals;
                  plan.slots = slots;
                  return plan;
              },
              no_taps_, options_) {
        options_.validate();
        check_whole_intervals(options_);
        // A guard this wide is for a response so wide that noise ripples its top.
        constexpr int wide_guard = 8;
        window.merged_columns = window.guard_columns >= wide_guard ? window.guard_columns : 0;
        plan_.thresholds = std::make_shared<const backend::Thresholds>(make_thresholds(
            window, pfa, noise.looks, steady_noise(window.rows, noise.doppler_correlation),
            steady_noise(window.columns, noise.range_correlation)));
        mender_.emplace(*plan_.thresholds, pfa, noise.looks);
        level_ = estimate_level(window, noise.looks);
        plan_.rows = plan_.step = window.rows;
        plan_.columns = window.columns;
        plan_.threads = backend::cpu::thread_count(options_.threads);
        make_room(32 +
                  static_cast<std::size_t>((2 * pfa + 1e-3) * static_cast<double>(plan_.cells())));
    }

    template <class... Stream>
    std::vector<Detection> search(const float* power, std::size_t maps, Stream... stream) {
        const std::lock_guard lock(mutex_);
        std::vector<Detection> detections;
        std::size_t most = 0;
        std::size_t lost = 0;
        const MapRunner::Job job{
            maps, plan_.cells(),
            [&](std::size_t first, std::size_t count, backend::Batch& batch) {
                batch.in.assign(1, power + first * plan_.cells());
                batch.pulses = count * plan_.rows;
                batch.stride = batch.samples = batch.bins = plan_.columns;
            },
            [&](std::size_t map, std::size_t /*group*/, const backend::Report& report) {
                most = std::max<std::size_t>(most, report.found);
                std::vector<backend::Hit> hits = sorted_hits(report, plan_);
                if (report.improper != 0) {
                    lost += mender_->mend(on_host(power + map * plan_.cells(), stream...), hits);
                }
                read(hits, map, detections);
            }};
        runner_.run(job, stream...);
        // Every detection is wanted, so a crowded map means a second pass with more room.
        if (most > plan_.cap) {
            make_room(std::bit_ceil(most + most / 8));
            detections.clear();
            lost = 0;
            runner_.run(job, stream...);
        }
        lost_cells += lost;
        return detections;
    }

    const Monitor& monitor() const { return runner_.monitor(); }

    std::atomic<std::uint64_t> lost_cells = 0;

private:
    std::vector<float> on_host(const float* map) const { return {map, map + plan_.cells()}; }

    std::vector<float> on_host(const float* map, CudaStream stream) const {
        std::vector<float> copy(plan_.cells());
        backend::cuda::download(copy.data(), map, copy.size() * sizeof(float), stream.device);
        return copy;
    }

    void make_room(std::size_t hits) {
        plan_.cap = std::min(hits, plan_.cells());
        runner_.reset();
    }

    void read(const std::vector<backend::Hit>& hits, std::size_t map,
              std::vector<Detection>& out) const {
        for (const backend::Hit& hit : hits) {
            out.push_back(to_detection(hit, plan_, level_,
                                       group_ ? PeakFit().offset(doppler_neighbours(hit)) : 0,
                                       group_ ? PeakFit().offset(range_neighbours(hit)) : 0));
            out.back().map = map;
        }
    }

    std::mutex mutex_;
    Options options_;
    bool group_;
    double level_ = 1;
    backend::Taps no_taps_;
    backend::MapPlan plan_;
    std::optional<LostCellMender> mender_;
    MapRunner runner_;
};

Cfar::Cfar(Cells shape, Cells guard, Cells train, CfarOptions options, const MapNoise& noise,
           Options engine)
    : impl_(std::make_unique<Impl>(make_window(shape, guard, train, options), options.pfa, noise,
                                   std::move(engine))) {}
Cfar::~Cfar() = default;
Cfar::Cfar(Cfar&&) noexcept = default;
Cfar& Cfar::operator=(Cfar&&) noexcept = default;

std::vector<Detection> Cfar::operator()(const float* power, std::size_t maps) {
    return impl_->search(power, maps);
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
