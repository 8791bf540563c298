#include "device/cuda/landing.h"

#include "device/cuda/staging.h"

#include <atomic>
#include <cstring>
#include <cwchar>

namespace pulsecomp::backend::cuda {
namespace {

/// Renewing the pattern, or warming the cache, for more would outlast the kernel.
constexpr std::size_t small_output = std::size_t{64} << 10;

/// A NaN, but not the one that a GPU makes. wmemchr() is the library's search for 32 bits.
constexpr wchar_t unwritten = -1;
static_assert(sizeof unwritten == sizeof(float));

void mark_unwritten(std::byte* memory, std::size_t bytes) {
    static const auto& pattern = *new std::vector<std::byte>(small_output, std::byte{0xff});
    copy_bytes(memory, pattern.data(), std::min(bytes, small_output), 1);
}

} // namespace

Landing::Landing(std::size_t bytes)
    : odd_offset_(ceil_div(bytes, 128) * 128), memory_(2 * odd_offset_, Memory::Kind::pinned) {
    reset();
}

void Landing::reset() {
    mark_unwritten(memory(), odd_offset_);
    mark_unwritten(memory() + odd_offset_, odd_offset_);
    bytes_ = 0;
}

void Landing::expect(unsigned order, const Rows& output, std::size_t value_bytes) {
    if (bytes_ > 0) {
        mark_unwritten(first_, bytes_);
    }
    output_ = &output;
    piece_bytes_ = output.count * output.length * value_bytes;
    first_ = memory() + order % 2 * odd_offset_;
    bytes_ = output.values() * value_bytes;
    seen_ = 0;
    // After an idle gap the caller's output has left the cache. It comes back while the GPU works.
    constexpr std::size_t line = 64;
    for (const void* piece : output.parts) {
        for (std::size_t at = 0; bytes_ <= small_output && at < piece_bytes_; at += line) {
            __builtin_prefetch(static_cast<const std::byte*>(piece) + at, 1, 2);
        }
    }
}

bool Landing::arrived() {
    if (bytes_ > small_output) {
        return false;
    }
    const auto* words = reinterpret_cast<const wchar_t*>(first_ + seen_);
    const wchar_t* gap = std::wmemchr(words, unwritten, (bytes_ - seen_) / sizeof unwritten);
    seen_ = gap == nullptr ? bytes_ : seen_ + (gap - words) * sizeof unwritten;
    return seen_ == bytes_;
}

void Landing::deliver() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    for (std::size_t piece = 0; piece < output_->parts.size(); ++piece) {
        std::memcpy(output_->parts[piece], first_ + piece * piece_bytes_, piece_bytes_);
    }
}

} // namespace pulsecomp::backend::cuda
