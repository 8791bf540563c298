#include "device/cuda/staging.h"

#include "device/thread_pool.h"

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace pulsecomp::backend::cuda {
namespace {

/// The GPU reads memory sooner than it reads a core's dirty lines, and a large result would only
/// push other data out.
void copy_past_caches(std::byte* to, const std::byte* from, std::size_t bytes) {
    std::size_t done = 0;
#ifdef __SSE2__
    if (bytes >= 4096) {
        done = -reinterpret_cast<std::uintptr_t>(to) % sizeof(__m128i);
        std::memcpy(to, from, done);
        for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
        }
        _mm_sfence();
    }
#endif
    std::memcpy(to + done, from + done, bytes - done);
}

/// Calls `copy(first, count)` on runs that together cover `bytes`.
template <class Copy>
void in_runs(std::size_t bytes, std::size_t threads, Copy copy) {
    constexpr std::size_t shortest = std::size_t{128} << 10;
    if (threads == 1 || bytes <= 2 * shortest) {
        copy(0, bytes);
        return;
    }
    // One long run for each thread keeps them off each other's pages, where they would queue for
    // the same page fault.
    const std::size_t run = std::max(shortest, ceil_div(bytes, threads * 4096) * 4096);
    ThreadPool::shared(threads).run(ceil_div(bytes, run), [&](std::size_t piece, std::size_t) {
        copy(piece * run, std::min(run, bytes - piece * run));
    });
}

} // namespace

void pack_input(const Rows& input, std::size_t value_bytes, std::byte* to, std::size_t threads) {
    const bool dense = input.stride == input.length;
    const std::size_t rows = dense ? 1 : input.count;
    const std::size_t row_bytes = input.count / rows * input.length * value_bytes;
    const std::size_t head_bytes = input.head_length * value_bytes;
    in_runs(input.parts.size() * rows * row_bytes, threads, [&](std::size_t at, std::size_t count) {
        for (const std::size_t end = at + count; at < end; at += count) {
            const std::size_t part = at / row_bytes / rows;
            const std::size_t offset = at % row_bytes;
            const bool in_head = offset < head_bytes;
            const std::byte* from =
                in_head ? &input.head[part * head_bytes + offset]
                        : input.data(part) + at / row_bytes % rows * input.stride * value_bytes +
                              (offset - head_bytes);
            count = std::min(end - at, (in_head ? head_bytes : row_bytes) - offset);
            copy_past_caches(to + at, from, count);
        }
    });
}

void copy_bytes(void* to, const std::byte* from, std::size_t bytes, std::size_t threads) {
    in_runs(bytes, threads, [&](std::size_t at, std::size_t count) {
        copy_past_caches(static_cast<std::byte*>(to) + at, from + at, count);
    });
}

} // namespace pulsecomp::backend::cuda
