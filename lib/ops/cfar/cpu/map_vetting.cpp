#include "ops/cfar/cpu/map_vetting.h"

#include "device/cpu/instruction_sets.h"
#include "ops/cfar/vetting/candidate_picker.h"
#include "ops/cfar/vetting/cell_vetter.h"

namespace pulsecomp::backend::cpu {
namespace {

/// Enough to outweigh the cost of claiming a piece.
constexpr int vetted_piece_cells = 1 << 16;

} // namespace

MapVetting::MapVetting(const Thresholds& thresholds, std::size_t maps)
    : thresholds_(thresholds), window_(thresholds.window),
      cells_(static_cast<std::size_t>(window_.rows) * window_.columns),
      segments_(static_cast<std::size_t>(window_.rows) * segments_in(window_)),
      strips_in_piece_(std::max(
          1, vetted_piece_cells / (window_.rows * segments_in_strip(window_) * segment_columns))),
      thinned_(std::make_unique_for_overwrite<float[]>(
          thresholds.vetting->stride > 1 ? maps * cells_ : 0)),
      ratios_(std::make_unique_for_overwrite<float[]>(thresholds.dense() ? maps * cells_ : 0)),
      survey_(std::make_unique_for_overwrite<RowSegment[]>(maps * segments_)) {}

std::size_t MapVetting::bytes(const Thresholds& thresholds) {
    const CfarWindow& window = thresholds.window;
    const std::size_t copies =
        (thresholds.vetting->stride > 1 ? 1 : 0) + (thresholds.dense() ? 1 : 0);
    return window.rows *
           (copies * window.columns * sizeof(float) + segments_in(window) * sizeof(RowSegment));
}

std::size_t MapVetting::pieces() const {
    return ceil_div(strips_in(window_), strips_in_piece_);
}

VettedMap MapVetting::memory_of(std::size_t map, float* power) const {
    return {power,
            thresholds_.vetting->stride > 1 ? &thinned_[map * cells_] : power,
            thresholds_.dense() ? &ratios_[map * cells_] : nullptr,
            &survey_[map * segments_],
            thresholds_.tables.data(),
            thresholds_.row_weights.data(),
            thresholds_.column_weights.data(),
            thresholds_.factors.data(),
            thresholds_.row_kinds.data()};
}

std::uint32_t MapVetting::survey(std::size_t map, float* power, std::size_t piece) const {
    constexpr int run = 4;
    const VettedMap memory = memory_of(map, power);
    // A piece is a stretch of the map as it lies in memory.
    const int segments = segments_in(window_);
    const auto end = static_cast<int>((piece + 1) * segments_ / pieces());
    std::uint32_t brightest = 0;
    with_wide_vectors([&] {
        for (auto next = static_cast<int>(piece * segments_ / pieces()); next < end;) {
            const int count = std::min({run, end - next, segments - next % segments});
            brightest =
                std::max(brightest,
                         backend::survey<OneThread, run>(window_, *thresholds_.vetting, memory,
                                                         next / segments, next % segments, count));
            next += count;
        }
    });
    return brightest;
}

const float* MapVetting::searched(std::size_t map, float* power) const {
    return memory_of(map, power).searched;
}

void MapVetting::propose(std::size_t map, std::span<const Hit> hits) const {
    const VettedMap memory = memory_of(map, nullptr);
    for (const Hit& hit : hits) {
        const std::uint32_t row = hit.cell / window_.columns;
        const std::uint32_t column = hit.cell % window_.columns;
        memory.ratios[hit.cell] = hit.ratio;
        memory.segments[row * segments_in(window_) + column / segment_columns].proposed |=
            1U << column % segment_columns;
    }
}

void MapVetting::vet(std::size_t map, float* power, std::uint32_t brightest, std::size_t piece,
                     std::vector<Hit>& hits) const {
    const VettedMap memory = memory_of(map, power);
    const SurveyedMap surveyed{window_, *thresholds_.vetting, memory, float_of(brightest)};
    const auto vet_cell = [&](Candidate candidate) {
        CellVetter<OneThread>(surveyed, candidate).vet([&](int cell, float ratio) {
            hits.push_back({static_cast<std::uint32_t>(cell), ratio, power[cell], {}});
        });
    };
    const int first = static_cast<int>(piece) * strips_in_piece_;
    with_wide_vectors([&] {
        for (int strip = first; strip < std::min(first + strips_in_piece_, strips_in(window_));
             ++strip) {
            const CandidatePicker<OneThread> picker(surveyed, strip);
            for (int top = 0; top < window_.rows; top += 32) {
                picker.pick(top, vet_cell);
            }
        }
    });
}

} // namespace pulsecomp::backend::cpu
