#pragma once

#include "ops/cfar/plan.h"

#include <span>

namespace pulsecomp::backend::cpu {

/// The survey and the vetting of a batch's maps, cut into pieces that threads can share. All of a
/// map's survey comes first, then its proposals, and then its vetting. `power` is the whole map.
class MapVetting {
public:
    /// `thresholds` must have vetting, and outlive it.
    MapVetting(const Thresholds& thresholds, std::size_t maps);

    /// The memory that it takes for each map.
    static std::size_t bytes(const Thresholds& thresholds);
    /// Of each map, in both the survey and the vetting.
    std::size_t pieces() const;

    /// Returns the greatest RowSegment::brightest in the piece.
    std::uint32_t survey(std::size_t map, float* power, std::size_t piece) const;
    /// The cells that the CFAR window searches.
    const float* searched(std::size_t map, float* power) const;
    /// Takes the window's hits. Threads that call it at once must bring different segments.
    void propose(std::size_t map, std::span<const Hit> hits) const;
    /// Appends the piece's detections, without their neighbours.
    void vet(std::size_t map, float* power, std::uint32_t brightest, std::size_t piece,
             std::vector<Hit>& hits) const;

private:
    VettedMap memory_of(std::size_t map, float* power) const;

    const Thresholds& thresholds_;
    const CfarWindow& window_;
    std::size_t cells_;
    std::size_t segments_; ///< In a map.
    int strips_in_piece_;
    /// Pages that no proposal reaches cost nothing.
    std::unique_ptr<float[]> thinned_, ratios_;
    std::unique_ptr<RowSegment[]> survey_;
};

} // namespace pulsecomp::backend::cpu
