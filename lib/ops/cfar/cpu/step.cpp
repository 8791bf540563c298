// The CFAR step on the CPU. Its phases survey the maps, search them, vet the candidates and write
// the reports. A plan without vetting, or with a sparse search, leaves some of them empty.

#include "device/cpu/step.h"

#include "ops/cfar/cpu/cfar_tile.h"
#include "ops/cfar/cpu/map_vetting.h"

#include <pulsecomp/limits.h>

#include <mutex>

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

class CfarStep final : public Step {
public:
    explicit CfarStep(const CfarPlan& plan)
        : plan_(plan), slots_(plan.slots), workers_(plan.threads),
          phasors_(doppler_phasors(plan.doppler ? plan.rows : 0)) {
        if (thresholds_.vetting) {
            check_host_memory("detection on the CPU", vetting_bytes());
        }
        for (Slot& slot : slots_) {
            slot.found.resize(plan.maps());
            if (thresholds_.vetting) {
                slot.vetting.emplace(thresholds_, plan.maps());
            }
        }
    }

    void describe(StageInfo& info) const override {
        info.method = plan_.doppler ? info.method : "cfar";
        info.host_bytes += thresholds_.vetting ? vetting_bytes() : 0;
    }

    void begin(std::size_t index, const Batch& batch, std::vector<std::size_t>& pieces) override {
        Slot& slot = slots_[index];
        const std::size_t maps = plan_.maps_in(batch);
        for (Found& found : std::span(slot.found).first(maps)) {
            found.report = {};
            found.hits.clear();
        }
        const std::size_t vetted = slot.vetting ? maps * slot.vetting->pieces() : 0;
        pieces.insert(pieces.end(),
                      {vetted, thresholds_.dense() ? maps * tiles() : 0, vetted, maps});
    }

    void run(const Batch& batch, const Piece& piece) override {
        Slot& slot = slots_[piece.slot];
        Worker& worker = workers_[piece.worker];
        worker.hits.clear();
        switch (static_cast<Phase>(piece.phase)) {
        case Phase::survey: survey_piece(batch, slot, piece.number); break;
        case Phase::search: search_tile(batch, slot, piece.number, worker); break;
        case Phase::vet: vet_piece(batch, slot, piece.number, worker); break;
        case Phase::report: write_report(batch, slot.found[piece.number], piece.number); break;
        }
    }

private:
    enum class Phase { survey, search, vet, report };

    struct Found {
        Report report{};
        std::vector<Hit> hits;
    };

    struct Slot {
        std::optional<MapVetting> vetting;
        std::mutex mutex;         ///< Guards `found` while pieces add to it.
        std::vector<Found> found; ///< For each map.
    };

    struct Worker {
        CfarTile cfar;
        std::vector<Hit> hits;
    };

    std::size_t tiles() const { return CfarTile::count(plan_.rows, thresholds_.window.columns); }
    std::size_t vetting_bytes() const {
        return plan_.slots * plan_.maps() * MapVetting::bytes(thresholds_);
    }

    void survey_piece(const Batch& batch, Slot& slot, std::size_t number) const {
        const std::size_t map = number / slot.vetting->pieces();
        const std::uint32_t brightest =
            slot.vetting->survey(map, plan_.power_of(batch, map), number % slot.vetting->pieces());
        const std::lock_guard lock(slot.mutex);
        std::uint32_t& of_map = slot.found[map].report.brightest;
        of_map = std::max(of_map, brightest);
    }

    void search_tile(const Batch& batch, Slot& slot, std::size_t number, Worker& worker) const {
        const std::size_t map = number / tiles();
        float* power = plan_.power_of(batch, map);
        const bool improper = worker.cfar.search(
            thresholds_, slot.vetting ? slot.vetting->searched(map, power) : power,
            number % tiles(), worker.hits);
        if (slot.vetting) {
            slot.vetting->propose(map, worker.hits);
        } else {
            collect(slot, map, worker, improper);
        }
    }

    void vet_piece(const Batch& batch, Slot& slot, std::size_t number, Worker& worker) const {
        const std::size_t map = number / slot.vetting->pieces();
        slot.vetting->vet(map, plan_.power_of(batch, map), slot.found[map].report.brightest,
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

    void write_report(const Batch& batch, Found& found, std::size_t map) const {
        trim(found.hits, plan_.cap);
        for (Hit& hit :
             std::span(found.hits).first(thresholds_.window.group ? found.hits.size() : 0)) {
            if (plan_.doppler) {
                measure(batch, map, hit);
                continue;
            }
            for (int side = 0; side < 4; ++side) {
                hit.neighbours[side][0] = thresholds_.window.magnitude_beside(
                    plan_.power_of(batch, map), static_cast<int>(hit.cell), side);
            }
        }
        Report& written = plan_.report(batch, map) = found.report;
        std::ranges::copy(found.hits, written.hits());
    }

    /// The complex cell at `frequency` of the column whose first pulse is at `pulse`.
    Sample complex_cell(const Sample* pulse, std::size_t frequency) const {
        const DopplerPlan& doppler = *plan_.doppler;
        const std::size_t step = frequency % plan_.rows;
        Sample sum;
        for (std::size_t n = 0, angle = 0; n < doppler.window.size(); ++n, pulse += plan_.columns) {
            Sample cancelled;
            for (std::size_t m = 0; m < doppler.canceller.size(); ++m) {
                cancelled += doppler.canceller[m] * pulse[m * plan_.columns];
            }
            sum += cancelled * doppler.window[n] * phasors_[angle];
            angle += angle + step < plan_.rows ? step : step - plan_.rows;
        }
        return sum;
    }

    /// Fills in a hit's neighbours from the complex cells, which the map does not keep.
    void measure(const Batch& batch, std::size_t map, Hit& hit) const {
        const std::size_t rows = plan_.rows;
        const std::size_t column = hit.cell % plan_.columns;
        const std::size_t frequency = hit.cell / plan_.columns + rows - rows / 2;
        std::array<Sample, 4> sums{};
        for (std::size_t look = 0; look < plan_.doppler->looks; ++look) {
            const Sample* first = plan_.doppler->pulses_of(batch, map, look) + column;
            const Sample centre = std::conj(complex_cell(first, frequency)) / hit.power;
            sums[0] += complex_cell(first, frequency + rows - 1) * centre;
            sums[1] += complex_cell(first, frequency + 1) * centre;
            sums[2] += column > 0 ? complex_cell(first - 1, frequency) * centre : NAN;
            sums[3] +=
                column + 1 < plan_.columns ? complex_cell(first + 1, frequency) * centre : NAN;
        }
        for (std::size_t i = 0; i < sums.size(); ++i) {
            hit.neighbours[i][0] = sums[i].real();
            hit.neighbours[i][1] = sums[i].imag();
        }
    }

    const CfarPlan plan_;
    const Thresholds& thresholds_ = *plan_.thresholds;
    std::vector<Slot> slots_;
    std::vector<Worker> workers_;
    std::vector<Sample> phasors_;
};

} // namespace

std::shared_ptr<Step> make_cfar_step(const CfarPlan& plan) {
    return std::make_shared<CfarStep>(plan);
}

} // namespace pulsecomp::backend::cpu
