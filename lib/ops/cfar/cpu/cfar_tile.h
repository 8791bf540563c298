#pragma once

#include "ops/cfar/plan.h"

namespace pulsecomp::backend::cpu {

/// CFAR on one cache-sized tile of a map at a time. It owns its scratch memory, so each thread
/// needs its own.
class CfarTile {
public:
    static std::size_t count(std::size_t rows, std::size_t columns);

    /// Appends the hits of tile number `tile`, without their neighbours. Returns whether it met a
    /// cell that is negative or not finite.
    bool search(const Thresholds& thresholds, const float* map, std::size_t tile,
                std::vector<Hit>& hits);

private:
    bool load(const float* map);
    float mark_above_typical();
    void sum_halves(const float* centre);
    void add_runs(const float* values, int length, int first, int second);
    void bound_band(int first);
    void test_all(const float* map, std::vector<Hit>& hits);
    void screen(const float* map, std::vector<Hit>& hits);
    void test_sums(int row, const float* map, std::vector<Hit>& hits) const;
    void test_sum(int row, int i, float before, float after, const float* map,
                  std::vector<Hit>& hits) const;
    void test_ranks(int row, float level, const float* map, std::vector<Hit>& hits);
    float ordered_statistic(const float* cell, int column, float factor);
    template <class Visit>
    void for_each_run(const float* cell, int column, Visit visit) const;

    // The tile's part of a row of the map.
    const float* cells_of(int row) const;
    const float* factors_of(int row) const;

    const Thresholds* thresholds_ = nullptr;
    CfarWindow window_;
    int top_ = 0, left_ = 0, height_ = 0, width_ = 0;
    int pitch_ = 0; ///< The width with a margin of the window's reach on each side.
    std::vector<float> cells_, marks_;
    std::vector<float> lower_, higher_, whole_, runs_, before_, after_;
    std::vector<float> training_;
};

} // namespace pulsecomp::backend::cpu
