#pragma once

#include "device/stage.h"

namespace pulsecomp::backend::cuda {

/// Copies a batch's input, its head included, to `[channel][pulse][sample]` on up to `threads`.
void pack_input(const Batch& batch, std::size_t sample_bytes, std::byte* to, std::size_t threads);

/// Copies bytes on up to `threads`. One core cannot keep up with the link.
void copy_bytes(void* to, const std::byte* from, std::size_t bytes, std::size_t threads);

/// The size of each of a compression batch's outputs.
inline std::size_t output_piece_bytes(const Plan& plan, const Batch& batch) {
    return batch.in.size() * ceil_div(batch.pulses, plan.presum) * plan.taps.bank /
           batch.out.size() * batch.bins * size_of(plan.output);
}

} // namespace pulsecomp::backend::cuda
