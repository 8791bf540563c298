#include "io/mat_source.h"

#include "io/transpose.h"

#include <pulsecomp/limits.h>
#include <pulsecomp/recording.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace pulsecomp::io {
namespace {

/// Large, because HDF5 inflates each of its tiles again for every block that crosses it.
constexpr std::size_t mat_block_bytes = std::size_t{64} << 20;

class MatSource final : public Source {
public:
    MatSource(std::unique_ptr<MatFile> file, const MatVariable& variable, const MatAxes& axes)
        : file_(std::move(file)), rank_(variable.dimensions.size()), axes_(axes),
          value_(variable.datatype->bits / 8), parts_(variable.datatype->components()),
          frame_(axes.across.length * parts_ * value_),
          frames_(axes.samples.length * axes.pulses.length) {
        if (std::max(axes.samples.length, axes.pulses.length) > INT_MAX ||
            frames_ > unbounded / 2 / frame_) {
            throw RecordingError("the array is too large: an axis may be 2^31 - 1 long");
        }
        file_->select(variable);
    }

    std::size_t read(void* out, std::size_t bytes) override {
        const std::uint64_t first = position_;
        const std::uint64_t end = std::min(frames_, first + bytes / frame_);
        while (position_ < end) {
            if (position_ >= block_end_) {
                load_block();
            }
            const std::size_t sample = (position_ - block_start_) % block_samples_;
            const std::size_t pulse = (position_ - block_start_) / block_samples_;
            const std::size_t count = std::min(end - position_, block_samples_ - sample);
            interleave(sample, pulse, count,
                       static_cast<std::byte*>(out) + (position_ - first) * frame_);
            position_ += count;
        }
        return (end - first) * frame_;
    }

    void skip(std::uint64_t bytes) override {
        position_ = std::min(frames_, position_ + bytes / frame_);
    }
    std::optional<std::uint64_t> size() const override { return frames_ * frame_; }

private:
    /// Reads whole pulses from the one that holds the next sample, or part of a pulse that is long.
    void load_block() {
        const std::size_t length = axes_.samples.length;
        const std::uint64_t room = file_->reads_parts() ? mat_block_bytes / frame_ : frames_;
        const std::size_t pulse = position_ / length;
        const std::size_t sample = length > room ? position_ % length : 0;
        block_samples_ = std::min(room, length - sample);
        const std::size_t pulses =
            std::clamp<std::size_t>(room / length, 1, axes_.pulses.length - pulse);
        block_start_ = pulse * length + sample;

        std::vector<int> start(rank_, 0);
        std::vector<int> count(start.size(), 1);
        const auto select = [&](const MatAxis& axis, std::size_t first, std::size_t number) {
            if (axis.index) {
                start[*axis.index] = static_cast<int>(first);
                count[*axis.index] = static_cast<int>(number);
            }
        };
        select(axes_.samples, sample, block_samples_);
        select(axes_.pulses, pulse, pulses);
        select(axes_.across, 0, axes_.across.length);
        strides_ = {value_};
        for (const int number : count) {
            strides_.push_back(strides_.back() * static_cast<std::size_t>(number));
        }
        if (block_.size() < parts_ * strides_.back()) {
            check_host_memory(file_->reads_parts()
                                  ? "a block of the MATLAB variable"
                                  : "a MATLAB variable that was saved without -v7.3",
                              parts_ * strides_.back());
            block_.resize(parts_ * strides_.back());
        }
        file_->read(start, count, block_.data(), block_.data() + strides_.back());
        block_end_ = block_start_ + block_samples_ * pulses;
    }

    /// Copies `count` samples of one of the block's pulses.
    void interleave(std::size_t sample, std::size_t pulse, std::size_t count,
                    std::byte* out) const {
        const auto stride = [&](const MatAxis& axis) { return strides_[axis.index.value_or(0)]; };
        const std::byte* const in =
            &block_[sample * stride(axes_.samples) + pulse * stride(axes_.pulses)];
        for (std::size_t column = 0; column < frame_ / value_; ++column) {
            copy_strided(in + column / parts_ * stride(axes_.across) +
                             column % parts_ * strides_.back(),
                         stride(axes_.samples), count, value_, out + column * value_, frame_);
        }
    }

    std::unique_ptr<MatFile> file_;
    std::size_t rank_;
    MatAxes axes_;
    std::size_t value_; ///< Bytes in one real number.
    std::size_t parts_;
    std::size_t frame_;
    std::uint64_t frames_;
    std::uint64_t position_ = 0;

    std::vector<std::byte> block_;     ///< The real parts, then any imaginary ones.
    std::vector<std::size_t> strides_; ///< Bytes along each axis, and last from part to part.
    std::uint64_t block_start_ = 0;
    std::uint64_t block_end_ = 0;
    std::size_t block_samples_ = 0; ///< Of each pulse.
};

} // namespace

std::unique_ptr<Source> open_mat_source(std::unique_ptr<MatFile> file, const MatVariable& variable,
                                        const MatAxes& axes) {
    return std::make_unique<MatSource>(std::move(file), variable, axes);
}

} // namespace pulsecomp::io
