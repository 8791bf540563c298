// The CFAR step on a GPU. Its kernels survey the maps, search them, pick and vet the candidates,
// and write the reports. A plan without vetting, or with a sparse search, leaves some of them out.

#include "device/cuda/step.h"

#include "ops/cfar/cuda/kernels.h"
#include "ops/cfar/plan.h"
#include "ops/doppler/cuda/layout.h"

namespace pulsecomp::backend::cuda {
namespace {

class CfarStep final : public Step {
public:
    CfarStep(const CfarPlan& plan, const Card& card);

    void describe(StageInfo& info) const override {
        info.method = plan_.doppler ? info.method : "cfar";
        for (const Memory& memory : memory_) {
            info.device_bytes += memory.size();
        }
    }
    void enqueue(const Batch& batch, const Queue& queue) override;

private:
    /// Memory on the card that lasts as long as the step. It is null for a `count` of 0.
    template <class T>
    T* allocate(std::size_t count) {
        return memory_.emplace_back(count * sizeof(T)).template get<T>();
    }
    template <class T>
    const T* upload(const std::vector<T>& values) {
        return memory_.emplace_back(on_device(values)).template get<T>();
    }

    void prepare_search(const Card& card);
    void prepare_vetting(const Card& card);

    const CfarPlan plan_;
    const Thresholds& thresholds_ = *plan_.thresholds;
    const CfarWindow& window_ = thresholds_.window;
    std::vector<Memory> memory_;
    CfarParams params_;
    std::optional<VetParams> vet_params_;
    Kernel survey_ = survey_kernel();
    std::optional<Kernel> search_;
    Kernel pick_ = pick_kernel();
    Kernel vet_ = vet_kernel();
    Kernel report_ = report_kernel();
    std::size_t resident_warps_ = 1; ///< Of the vetting, on the whole card.
};

CfarStep::CfarStep(const CfarPlan& plan, const Card& card) : plan_(plan) {
    params_.window = window_;
    params_.row_weights = upload(thresholds_.row_weights);
    params_.column_weights = upload(thresholds_.column_weights);
    params_.factors = upload(thresholds_.factors);
    params_.row_kinds = upload(thresholds_.row_kinds);
    params_.counts = allocate<Report>(plan.maps());
    params_.keys = allocate<std::uint64_t>(plan.maps() * plan.cells());
    params_.report_bytes = plan.report_bytes();
    params_.cap = static_cast<unsigned>(plan.cap);
    if (plan.doppler) {
        params_.doppler_window = upload(plan.doppler->window);
        params_.phasors = reinterpret_cast<const float2*>(upload(doppler_phasors(plan.rows)));
    }
    if (thresholds_.dense()) {
        prepare_search(card);
    }
    if (thresholds_.vetting) {
        prepare_vetting(card);
    }
    // Each of these is brief, so that the gaps between them would count.
    for (Kernel* kernel : {&pick_, &vet_, &report_}) {
        let_start_early(*kernel);
    }
}

void CfarStep::prepare_search(const Card& card) {
    if (!thresholds_.least_factors.empty() && window_.reach_columns <= Screen::most_reach) {
        search_ = screen_kernel(window_);
        params_.least_factors = upload(thresholds_.least_factors);
        params_.tiles_down = ceil_div(plan_.rows, Screen::bands * window_.band());
        params_.tiles_across =
            ceil_div(window_.columns, Screen::threads - 2 * window_.reach_columns);
    } else {
        search_ = cfar_kernel(window_);
        params_.tiles_down = ceil_div(plan_.rows, cfar_tile_rows);
        params_.tiles_across = ceil_div(window_.columns, cfar_tile_columns);
    }
    if (fit(*search_, card) == 0) {
        throw does_not_fit("the CFAR window needs more shared memory than the card has");
    }
}

void CfarStep::prepare_vetting(const Card& card) {
    const Vetting& vetting = *thresholds_.vetting;
    const std::size_t rows = plan_.maps() * plan_.rows;
    const std::size_t cells = rows * window_.columns;
    params_.ratios = allocate<float>(search_ ? cells : 0);
    params_.segments = allocate<RowSegment>(rows * segments_in(window_));
    resident_warps_ = std::max(1U, fit(vet_, card)) * card.multiprocessors * vet_warps;
    vet_params_ = {.stamp = {},
                   .layout = {},
                   .window = window_,
                   .vetting = vetting,
                   .first_map = {.searched = allocate<float>(vetting.stride > 1 ? cells : 0),
                                 .ratios = params_.ratios,
                                 .segments = params_.segments,
                                 .tables = upload(thresholds_.tables),
                                 .row_weights = params_.row_weights,
                                 .column_weights = params_.column_weights,
                                 .factors = params_.factors,
                                 .row_kinds = params_.row_kinds},
                   .counts = params_.counts,
                   .candidates = allocate<Candidate>(cells),
                   .keys = params_.keys};
}

void CfarStep::enqueue(const Batch& batch, const Queue& queue) {
    const MapLayout layout =
        plan_.doppler ? layout_of(*plan_.doppler, batch) : layout_of(plan_, batch);
    const auto launch_warps = [&](const Kernel& kernel, std::size_t for_each_map) {
        VetParams params = *vet_params_;
        params.layout = layout;
        params.blocks = ceil_div(for_each_map, vet_warps);
        queue.launch(kernel, dim3(params.blocks * layout.maps), params);
    };
    check(cudaMemsetAsync(params_.counts, 0, layout.maps * sizeof(Report), queue.stream),
          "clear counts");
    if (vet_params_) {
        launch_warps(survey_, plan_.rows * survey_runs(window_));
    }
    CfarParams params = params_;
    if (search_) {
        params.layout = layout;
        if (vet_params_ && vet_params_->vetting.stride > 1) {
            params.layout.power = vet_params_->first_map.searched;
            params.layout.columns = window_.columns;
            params.layout.group_pitch =
                std::int64_t{layout.intervals} * layout.rows * window_.columns;
        }
        queue.launch(*search_, dim3(layout.maps * params.tiles_down * params.tiles_across), params);
    }
    if (vet_params_) {
        const std::size_t parts = strips_in(window_) * ceil_div(window_.rows, 32);
        launch_warps(pick_, parts);
        launch_warps(vet_, std::min(4 * parts, ceil_div(resident_warps_, layout.maps)));
    }
    params.layout = layout;
    params.reports = batch[port::reports].data();
    queue.launch(report_, dim3(layout.maps), params);
}

} // namespace

std::shared_ptr<Step> make_cfar_step(const CfarPlan& plan, const Card& card) {
    return std::make_shared<CfarStep>(plan, card);
}

} // namespace pulsecomp::backend::cuda
