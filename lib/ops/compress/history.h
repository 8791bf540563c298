#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace pulsecomp {

/// The latest bytes that each channel of a stream has consumed, for filters that have a lead.
class History {
public:
    explicit History(std::size_t channels) : channels_(channels) {}

    std::size_t size() const { return channels_[0].size(); }

    /// Takes in the first `bytes` of each of `rings`, and then keeps the last `keep`.
    void add(std::span<const void* const> rings, std::size_t bytes, std::size_t keep) {
        const std::size_t fresh = std::min(bytes, keep);
        for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
            auto& kept = channels_[channel];
            kept.erase(kept.begin(), kept.end() - static_cast<std::ptrdiff_t>(
                                                      std::min(kept.size(), keep - fresh)));
            const auto* end = static_cast<const std::byte*>(rings[channel]) + bytes;
            kept.insert(kept.end(), end - fresh, end);
        }
    }

    /// Sets `head` to each channel's last `bytes` before `offset` in its ring.
    void recall(std::span<const void* const> rings, std::size_t offset, std::size_t bytes,
                std::vector<std::byte>& head) const {
        const std::size_t from_ring = std::min(bytes, offset);
        head.clear();
        for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
            const auto& kept = channels_[channel];
            head.insert(head.end(), kept.end() - static_cast<std::ptrdiff_t>(bytes - from_ring),
                        kept.end());
            const auto* end = static_cast<const std::byte*>(rings[channel]) + offset;
            head.insert(head.end(), end - from_ring, end);
        }
    }

private:
    std::vector<std::vector<std::byte>> channels_;
};

} // namespace pulsecomp
