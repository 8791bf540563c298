#include "ops/cfar/cuda/step.h"

#include "device/bluestein.h"
#include "device/cuda/tables.h"

#include <fmt/core.h>

#include <bit>

namespace pulsecomp::backend::cuda {
namespace {

std::vector<Sample> chirp_spectrum(std::size_t rows, FftShape shape) {
    const std::vector<Sample> chirp = bluestein_spectrum(rows, shape.size);
    std::vector<Sample> arranged(shape.size);
    for (int position = 0; position < shape.size; ++position) {
        arranged[position % shape.points * shape.threads() + position / shape.points] =
            chirp[shape.frequency(position)];
    }
    return arranged;
}

DeviceError does_not_fit(const std::string& what) {
    return DeviceError({"allocate", what, "Use a smaller size, or device=\"cpu\"."});
}

} // namespace

DopplerStep::DopplerStep(const MapPlan& plan, const Card& card) {
    const std::size_t rows = plan.rows;
    bool chirp = !std::has_single_bit(rows) || rows < smallest_doppler;
    std::size_t size =
        chirp ? std::max<std::size_t>(std::bit_ceil(2 * rows), smallest_doppler) : rows;
    kernel_ = doppler_kernel(static_cast<int>(size), chirp);
    if (plan.compress->method == Method::cufft || kernel_.function == nullptr ||
        fit(kernel_, card) == 0) {
        chirp = false;
        size = rows;
        width_ = plan.groups * plan.looks * plan.intervals * plan.columns;
        if (rows * width_ > INT32_MAX) {
            throw does_not_fit(
                fmt::format("{} cells are too many for one cuFFT plan", rows * width_));
        }
        signal_ = Memory(rows * width_ * sizeof(Sample));
        spectrum_ = Memory(signal_.size());
        cufft_.emplace(static_cast<int>(rows), static_cast<int>(width_), static_cast<int>(width_),
                       1, card.index);
    } else {
        twiddles_ = on_device(twiddle_table(kernel_.shape));
        chirp_spectrum_ = chirp ? on_device(chirp_spectrum(rows, kernel_.shape)) : Memory();
    }
    std::vector<Sample> weights(size);
    for (std::size_t n = 0; n < plan.window.size(); ++n) {
        weights[n] =
            Sample(static_cast<double>(plan.window[n]) * share_of_turn(n * (rows / 2), rows) *
                   (chirp ? std::conj(bluestein_chirp(n, rows)) : 1));
    }
    weights_ = on_device(weights);
}

void DopplerStep::enqueue(const MapLayout& layout, const Queue& queue) const {
    DopplerParams params{{},
                         layout,
                         weights_.get<float2>(),
                         twiddles_.get<float2>(),
                         chirp_spectrum_.get<float2>(),
                         signal_.get<float2>(),
                         spectrum_.get<float2>(),
                         static_cast<std::int64_t>(width_)};
    if (!cufft_) {
        for (; params.look < layout.looks; ++params.look) {
            queue.launch(kernel_,
                         dim3(layout.maps * ceil_div(layout.columns, kernel_.transforms())),
                         params);
        }
        return;
    }
    const auto pass = [&](const Kernel& kernel, std::size_t width) {
        queue.launch(kernel, dim3(ceil_div(layout.rows * width, kernel.threads)), params);
    };
    pass(doppler_window_kernel(), width_);
    cufft_->run(params.signal, params.spectrum, CUFFT_FORWARD, queue.stream);
    pass(doppler_power_kernel(), static_cast<std::size_t>(layout.maps) * layout.columns);
}

std::string DopplerStep::method() const {
    return cufft_ ? "cufft"
                  : fmt::format("{} {}", chirp_spectrum_.size() > 0 ? "bluestein" : "fused",
                                kernel_.shape.size);
}

CfarStep::CfarStep(const MapPlan& plan, const Card& card)
    : counts_(plan.groups * plan.intervals * sizeof(Report)),
      keys_(plan.groups * plan.intervals * plan.cells() * sizeof(std::uint64_t)),
      row_weights_(on_device(plan.thresholds->row_weights)),
      column_weights_(on_device(plan.thresholds->column_weights)),
      factors_(on_device(plan.thresholds->factors)),
      row_kinds_(on_device(plan.thresholds->row_kinds)), dense_(plan.thresholds->dense()) {
    const CfarWindow& window = plan.thresholds->window;
    const std::vector<float>& least = plan.thresholds->least_factors;
    const bool screen = !least.empty() && window.reach_columns <= Screen::most_reach;
    search_ = screen ? screen_kernel(window) : cfar_kernel(window);
    least_factors_ = screen ? on_device(least) : Memory();
    params_.least_factors = least_factors_.get<float>();
    params_.tiles_down =
        ceil_div(plan.rows, screen ? Screen::bands * window.band() : cfar_tile_rows);
    params_.tiles_across = ceil_div(
        window.columns, screen ? Screen::threads - 2 * window.reach_columns : cfar_tile_columns);
    if (fit(search_, card) == 0 || fit(report_kernel(), card) == 0) {
        throw does_not_fit("the CFAR window needs more shared memory than the card has");
    }
    // Each of these is brief, so that the gaps between them would count.
    for (Kernel* kernel : {&pick_, &vet_cells_, &report_}) {
        let_start_early(*kernel);
    }
    if (plan.compress) {
        std::vector<Sample> turns;
        for (std::size_t n = 0; n < plan.rows; ++n) {
            turns.emplace_back(std::conj(share_of_turn(n, plan.rows)));
        }
        turns_ = on_device(turns);
        doppler_window_ = on_device(plan.window);
    }
    params_.window = window;
    params_.row_weights = row_weights_.get<float>();
    params_.column_weights = column_weights_.get<float>();
    params_.factors = factors_.get<float>();
    params_.row_kinds = row_kinds_.get<int>();
    params_.counts = counts_.get<Report>();
    params_.keys = keys_.get<std::uint64_t>();
    params_.doppler_window = doppler_window_.get<float>();
    params_.turns = turns_.get<float2>();
    params_.report_bytes = plan.report_bytes();
    params_.cap = static_cast<unsigned>(plan.cap);
    if (plan.thresholds->vetting) {
        prepare_vetting(plan, card);
    }
}

void CfarStep::prepare_vetting(const MapPlan& plan, const Card& card) {
    const Vetting& vetting = *plan.thresholds->vetting;
    const std::size_t rows = plan.groups * plan.intervals * plan.rows;
    const std::size_t cells = rows * params_.window.columns;
    tables_ = on_device(plan.thresholds->tables);
    ratios_ = Memory(dense_ ? cells * sizeof(float) : 0);
    thinned_ = Memory(vetting.stride > 1 ? cells * sizeof(float) : 0);
    segments_ = Memory(rows * segments_in(params_.window) * sizeof(RowSegment));
    candidates_ = Memory(cells * sizeof(Candidate));
    params_.ratios = ratios_.get<float>();
    params_.segments = segments_.get<RowSegment>();
    resident_warps_ =
        std::max<std::size_t>(1, fit(vet_kernel(), card)) * card.multiprocessors * vet_warps;
    vet_ = {{},
            {},
            params_.window,
            vetting,
            {nullptr, thinned_.get<float>(), params_.ratios, params_.segments, tables_.get<float>(),
             params_.row_weights, params_.column_weights, params_.factors, params_.row_kinds},
            params_.counts,
            candidates_.get<Candidate>(),
            params_.keys};
}

void CfarStep::enqueue(const MapLayout& layout, LostPulses lost, std::byte* reports,
                       bool clear_rest, const Queue& queue) const {
    const CfarWindow& window = params_.window;
    const auto launch_warps = [&](const Kernel& kernel, std::size_t for_each_map) {
        VetParams vet = *vet_;
        vet.layout = layout;
        vet.blocks = ceil_div(for_each_map, vet_warps);
        queue.launch(kernel, dim3(vet.blocks * layout.maps), vet);
    };
    check(cudaMemsetAsync(counts_.get(), 0, counts_.size(), queue.stream), "clear counts");
    if (vet_) {
        launch_warps(survey_, static_cast<std::size_t>(window.rows) * survey_runs(window));
    }
    CfarParams params = params_;
    if (dense_) {
        params.layout = layout;
        if (thinned_.size() > 0) {
            params.layout.power = thinned_.get<float>();
            params.layout.columns = window.columns;
            params.layout.group_pitch =
                std::int64_t{layout.intervals} * layout.rows * window.columns;
        }
        queue.launch(search_, dim3(layout.maps * params.tiles_down * params.tiles_across), params);
    }
    if (vet_) {
        const std::size_t parts = strips_in(window) * ceil_div(window.rows, 32);
        launch_warps(pick_, parts);
        launch_warps(vet_cells_, std::min(4 * parts, ceil_div(resident_warps_, layout.maps)));
    }
    params.layout = layout;
    params.lost = lost;
    params.reports = reports;
    params.clear_rest = clear_rest;
    queue.launch(report_, dim3(layout.maps), params);
}

} // namespace pulsecomp::backend::cuda
