#include "ops/cfar/map_job.h"

#include <bit>

namespace pulsecomp {

void check_whole_intervals(const Options& options) {
    if (options.resident) {
        throw std::invalid_argument("resident does not apply to maps or detection, which wait for "
                                    "a whole interval; leave it out");
    }
}

MapJob::MapJob(std::size_t intervals, std::size_t interval_samples, std::size_t design,
               bool on_card)
    : intervals_(intervals), interval_samples_(interval_samples), design_(design),
      on_card_(on_card),
      // All jobs of more than one batch have the same plans.
      capacity_(std::bit_ceil(
          std::min(intervals, most_in_batch(on_card ? Target::on_card : Target::gpu) + 1))) {}

std::size_t MapJob::most_in_batch(Target target) const {
    const std::size_t samples = target == Target::cpu   ? 1UZ << 18
                                : target == Target::gpu ? 1UZ << 21
                                                        : 1UZ << 25;
    return std::max(1UZ, samples / interval_samples_);
}

bool MapJob::suits(const Key& planned) const {
    const std::size_t capacity = std::max(capacity_, planned[2]);
    if (planned != Key{design_, on_card_, capacity}) {
        return false;
    }
    capacity_ = capacity;
    return true;
}

backend::OperationPtr MapJob::plan(Target target, bool thorough) const {
    const std::size_t intervals = std::min(capacity_, most_in_batch(target));
    const std::size_t slots = target == Target::cpu ? 2 : target == Target::gpu ? 3 : 1;
    return plan_batches(intervals, capacity_ > intervals ? slots : 1, thorough);
}

std::size_t MapJob::batches(const backend::Operation& operation, std::size_t /*hop*/) const {
    return ceil_div(intervals_, full_batch(operation));
}

std::size_t MapJob::describe(const backend::Operation& operation, std::size_t /*hop*/,
                             std::size_t number, backend::Batch& batch) const {
    const std::size_t first = number * full_batch(operation);
    const std::size_t count = std::min(full_batch(operation), intervals_ - first);
    describe_intervals(operation, first, count, batch);
    return count * interval_samples_;
}

} // namespace pulsecomp
