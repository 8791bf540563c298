#include "ops/compress/cuda/card_windows.h"

#include "ops/compress/cuda/kernels.h"
#include "ops/compress/window_table.h"

#include <bit>

namespace pulsecomp::backend::cuda {

CardWindows::CardWindows(const CompressPlan& plan)
    : live_(*plan.live), found_(plan.reference_rows() * sizeof(RowWindow), Memory::Kind::pinned) {}

const float* CardWindows::lay(const Rows& references, const Queue& queue) {
    queue.launch(finder_kernel(), dim3(references.count),
                 FinderParams{{},
                              references.data(),
                              live_.format,
                              static_cast<unsigned>(references.length),
                              found_.get<RowWindow>()});
    check(cudaStreamSynchronize(queue.stream), finder_kernel().name);
    queue.proof.verify(finder_kernel().name);

    const std::vector<float> table =
        window_table(live_.window, {found_.get<RowWindow>(), references.count}, references.length);
    if (table.empty()) {
        return nullptr;
    }
    const std::size_t bytes = table.size() * sizeof(float);
    if (table_.size() < bytes) {
        table_ = Memory(std::bit_ceil(bytes));
    }
    check(cudaMemcpyAsync(table_.get(), table.data(), bytes, cudaMemcpyHostToDevice, queue.stream),
          "upload");
    return table_.get<float>();
}

} // namespace pulsecomp::backend::cuda
