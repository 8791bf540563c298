#include "device/cpu/chain.h"
#include "ops/cfar/cpu/cfar_tile.h"
#include "ops/cfar/cpu/map_vetting.h"
#include "ops/compress/cpu/correlator.h"
#include "ops/doppler/cpu/doppler_tile.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <array>
#include <span>
#include <tuple>

namespace pulsecomp::backend::cpu {
namespace {

/// Keeps the `cap` strongest.
void trim(std::vector<Hit>& hits, std::size_t cap) {
    if (hits.size() > cap) {
        std::ranges::nth_element(hits, hits.begin() + static_cast<std::ptrdiff_t>(cap),
                                 [](const Hit& a, const Hit& b) {
                                     return std::tie(b.ratio, a.cell) < std::tie(a.ratio, b.cell);
                                 });
        hits.resize(cap);
    }
}

/// A batch is one task in phases, from compression to the report. Pieces are claimed in order,
/// so a piece can safely wait for the phase before its own.
class CpuMapStage final : public TaskStage {
public:
    explicit CpuMapStage(MapPlan plan)
        : TaskStage(plan.slots, plan.threads), plan_(std::move(plan)), slots_(plan_.slots),
          workers_(plan_.threads) {
        check_host_memory("range-Doppler processing", plan_.slots * slot_bytes());
        if (plan_.compress) {
            correlator_.emplace(*plan_.compress);
            doppler_.emplace(plan_);
        }
        for (Slot& slot : slots_) {
            slot.pulses = AlignedSamples(compressed_samples());
            slot.maps = AlignedSamples(plan_.compress ? ceil_div(map_cells(), 2) : 0);
            slot.found.resize(plan_.groups * plan_.intervals);
            if (plan_.thresholds && plan_.thresholds->vetting) {
                slot.vetting.emplace(*plan_.thresholds, slot.found.size());
            }
        }
    }
    ~CpuMapStage() override { drop_all(); }

    StageInfo info() const override {
        StageInfo info{
            {Device::Kind::cpu},
            fmt::format("CPU, {} thread{}", plan_.threads, plan_.threads == 1 ? "" : "s"),
            "cfar"};
        if (correlator_) {
            info = correlator_->info();
        }
        info.host_bytes += plan_.slots * slot_bytes();
        return info;
    }

    std::function<void()> retune(const Taps& taps) override {
        return correlator_ ? correlator_->retune(taps) : [] {};
    }

    void submit(std::size_t index, const Batch& batch) override {
        Slot& slot = slots_[index];
        slot.batch = &batch;
        slot.intervals = plan_.intervals_in(batch);
        const std::size_t maps = plan_.groups * slot.intervals;
        if (correlator_) {
            slot.compress = batch;
            slot.compress.out.assign(1, slot.pulses.data());
            slot.lost.assign(batch.pulses, 0);
            slot.compress.lost = plan_.thresholds ? slot.lost.data() : nullptr;
            slot.split = correlator_->split(slot.compress);
        }
        slot.starts[transform] = correlator_ ? slot.split.pieces() : 0;
        slot.starts[survey] = slot.starts[transform] + (correlator_ ? maps * strips() : 0);
        const std::size_t vetted = slot.vetting ? maps * slot.vetting->pieces() : 0;
        slot.starts[search] = slot.starts[survey] + vetted;
        slot.starts[vet] = slot.starts[search] +
                           (plan_.thresholds && plan_.thresholds->dense() ? maps * tiles() : 0);
        slot.starts[report] = slot.starts[vet] + vetted;
        slot.finished = 0;
        for (Found& found : slot.found) {
            found.report = {};
            found.hits.clear();
        }
        // Waking other threads costs more than a small batch does.
        constexpr std::size_t fewest_to_share = 16384;
        start(index, slot.starts[report] + (plan_.thresholds ? maps : 0),
              slots_.size() == 1 && maps * plan_.cells() * plan_.looks < fewest_to_share,
              [this, &slot](std::size_t piece, std::size_t worker) { run(slot, piece, worker); });
    }

private:
    enum Phase : std::size_t { compress, transform, survey, search, vet, report };
    static constexpr std::size_t strip_width = 8 * DopplerTile::width;

    struct Found {
        Report report{};
        std::vector<Hit> hits;
    };

    struct Slot {
        const Batch* batch = nullptr;
        std::size_t intervals = 0;
        Batch compress;
        std::vector<std::uint8_t> lost; ///< For each pulse.
        Correlator::Split split;
        AlignedSamples pulses, maps;
        std::optional<MapVetting> vetting;
        std::array<std::size_t, report + 1> starts{};
        std::atomic<std::uint32_t> finished;
        std::mutex mutex;
        std::vector<Found> found;
    };

    struct Worker {
        CfarTile cfar;
        std::vector<Hit> hits;
    };

    std::size_t strips() const { return ceil_div(plan_.columns, strip_width); }
    std::size_t tiles() const {
        return CfarTile::count(plan_.rows, plan_.thresholds->window.columns);
    }
    std::size_t map_cells() const { return plan_.groups * plan_.intervals * plan_.cells(); }
    std::size_t compressed_samples() const {
        return plan_.compress ? plan_.compress->output_bytes() / sizeof(Sample) : 0;
    }
    std::size_t slot_bytes() const {
        const std::size_t vetting = plan_.thresholds ? MapVetting::bytes(*plan_.thresholds) : 0;
        return plan_.compress ? plan_.compress->output_bytes() + map_cells() * sizeof(float) +
                                    plan_.groups * plan_.intervals * vetting
                              : 0;
    }

    DopplerTile::Pulses pulses_of(const Slot& slot, std::size_t map) const {
        const std::size_t channel = slot.batch->pulses * plan_.columns;
        return {slot.pulses.data() + map / slot.intervals * plan_.looks * channel +
                    map % slot.intervals * plan_.step * plan_.columns,
                channel};
    }

    float* power_of(const Slot& slot, std::size_t map) const {
        const Batch& batch = *slot.batch;
        const std::size_t group = map / slot.intervals;
        void* wanted = !correlator_                   ? const_cast<void*>(batch.in[group])
                       : 1 + group < batch.out.size() ? batch.out[1 + group]
                                                      : nullptr;
        return wanted != nullptr
                   ? static_cast<float*>(wanted) + map % slot.intervals * plan_.cells()
                   : reinterpret_cast<float*>(slot.maps.data()) + map * plan_.cells();
    }

    void run(Slot& slot, std::size_t piece, std::size_t worker) {
        const auto phase = static_cast<Phase>(std::ranges::upper_bound(slot.starts, piece) -
                                              slot.starts.begin() - 1);
        for (std::uint32_t done = 0; (done = slot.finished.load()) < slot.starts[phase];) {
            slot.finished.wait(done);
        }
        const std::size_t number = piece - slot.starts[phase];
        switch (phase) {
        case compress: correlator_->run(slot.compress, slot.split, number, worker); break;
        case transform: transform_strip(slot, number / strips(), number % strips(), worker); break;
        case survey: survey_piece(slot, number); break;
        case search: search_tile(slot, number / tiles(), number % tiles(), workers_[worker]); break;
        case vet: vet_piece(slot, number, workers_[worker]); break;
        case report: write_report(slot, number); break;
        }
        if (const std::size_t done = ++slot.finished; std::ranges::count(slot.starts, done) > 0) {
            slot.finished.notify_all();
        }
    }

    void transform_strip(const Slot& slot, std::size_t map, std::size_t strip, std::size_t worker) {
        const std::size_t end = std::min((strip + 1) * strip_width, plan_.columns);
        for (std::size_t column = strip * strip_width; column < end; column += DopplerTile::width) {
            doppler_->transform(pulses_of(slot, map), column, power_of(slot, map), worker);
        }
    }

    void survey_piece(Slot& slot, std::size_t number) {
        const std::size_t map = number / slot.vetting->pieces();
        const std::uint32_t brightest =
            slot.vetting->survey(map, power_of(slot, map), number % slot.vetting->pieces());
        const std::lock_guard lock(slot.mutex);
        std::uint32_t& of_map = slot.found[map].report.brightest;
        of_map = std::max(of_map, brightest);
    }

    void search_tile(Slot& slot, std::size_t map, std::size_t tile, Worker& worker) {
        worker.hits.clear();
        float* power = power_of(slot, map);
        const bool improper = worker.cfar.search(
            *plan_.thresholds, slot.vetting ? slot.vetting->searched(map, power) : power, tile,
            worker.hits);
        if (slot.vetting) {
            slot.vetting->propose(map, worker.hits);
        } else {
            collect(slot, map, worker, improper);
        }
    }

    void vet_piece(Slot& slot, std::size_t number, Worker& worker) {
        const std::size_t map = number / slot.vetting->pieces();
        worker.hits.clear();
        slot.vetting->vet(map, power_of(slot, map), slot.found[map].report.brightest,
                          number % slot.vetting->pieces(), worker.hits);
        collect(slot, map, worker, false);
    }

    void collect(Slot& slot, std::size_t map, const Worker& worker, bool improper) const {
        if (!improper && worker.hits.empty()) {
            return;
        }
        const std::lock_guard lock(slot.mutex);
        Found& found = slot.found[map];
        found.report.found += static_cast<std::uint32_t>(worker.hits.size());
        found.report.improper |= improper ? 1 : 0;
        found.hits.insert(found.hits.end(), worker.hits.begin(), worker.hits.end());
        if (found.hits.size() > 2 * plan_.cap) {
            trim(found.hits, plan_.cap);
        }
    }

    void write_report(Slot& slot, std::size_t map) {
        Found& found = slot.found[map];
        trim(found.hits, plan_.cap);
        for (Hit& hit :
             std::span(found.hits).first(plan_.thresholds->window.group ? found.hits.size() : 0)) {
            if (doppler_) {
                doppler_->measure(pulses_of(slot, map), hit);
            }
            for (int side = 0; !doppler_ && side < 4; ++side) {
                hit.neighbours[side][0] = plan_.thresholds->window.magnitude_beside(
                    power_of(slot, map), static_cast<int>(hit.cell), side);
            }
        }
        if (correlator_) {
            const auto lost =
                std::span(slot.lost).subspan(map % slot.intervals * plan_.step, plan_.rows);
            found.report.lost_pulses = static_cast<std::uint32_t>(std::ranges::count(lost, 1));
        }
        Report& written = plan_.report(*slot.batch, map) = found.report;
        std::ranges::copy(found.hits, written.hits());
    }

    MapPlan plan_;
    std::optional<Correlator> correlator_;
    std::optional<DopplerTile> doppler_;
    std::vector<Slot> slots_;
    std::vector<Worker> workers_;
};

} // namespace

std::unique_ptr<Stage> make_stage(const MapPlan& plan) {
    return std::make_unique<CpuMapStage>(plan);
}

} // namespace pulsecomp::backend::cpu
