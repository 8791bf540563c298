#include "framing/pulse_window.h"

#include <algorithm>
#include <cstring>

namespace pulsecomp {

PulseWindow::PulseWindow(std::size_t samples, std::int64_t echo_delay, const FramerOptions& options)
    : samples_(samples), channels_(options.channels), loopback_(options.loopback),
      format_(options.input_format), echo_delay_(echo_delay), delay_(echo_delay), length_(samples) {
    if (loopback_ != 0) {
        delay_ = std::min<std::int64_t>(echo_delay, 0);
        length_ = std::max(echo_delay + static_cast<std::int64_t>(samples),
                           static_cast<std::int64_t>(loopback_)) -
                  delay_;
    }
}

void PulseWindow::aim(std::span<void* const> out, std::size_t item) {
    out_ = out;
    item_ = item;
}

std::size_t PulseWindow::length_of(std::size_t output) const {
    return output == channels_ ? loopback_ : samples_;
}

std::byte* PulseWindow::place(std::size_t output, std::size_t sample) const {
    return static_cast<std::byte*>(out_[output]) +
           (item_ * length_of(output) + sample) * size_of(format_);
}

void PulseWindow::write_zeros(std::byte* to, std::size_t samples) const {
    std::memset(to, format_ == InputFormat::cu8 ? 128 : 0, samples * size_of(format_));
}

void PulseWindow::store(std::span<const std::byte* const> in, std::size_t count) {
    const std::size_t size = size_of(format_);
    bool lacking = in.empty();
    for (std::size_t output = 0; output < out_.size(); ++output) {
        const bool is_loopback = output == channels_;
        const auto begins = static_cast<std::size_t>((is_loopback ? 0 : echo_delay_) - delay_);
        const std::size_t first = std::max(filled_, begins);
        const std::size_t end = std::min(filled_ + count, begins + length_of(output));
        if (first >= end) {
            continue;
        }
        if (in.empty() || in[output] == nullptr) {
            write_zeros(place(output, first - begins), end - first);
            loopback_torn_ |= is_loopback;
            lacking = true;
        } else {
            std::memcpy(place(output, first - begins), in[output] + (first - filled_) * size,
                        (end - first) * size);
        }
    }
    missing_ += lacking ? count : 0;
    filled_ += count;
}

std::uint64_t PulseWindow::finish(bool excused) {
    const std::size_t rest = length_ - filled_;
    store({}, rest);
    const std::uint64_t missing = missing_ - (excused ? rest : 0);
    // What is left of a torn loopback may be only noise. Normalised, that would swamp a whole
    // interval's echoes, whereas a reference of zeros loses just its own pulse.
    if (loopback_torn_ && missing > 0) {
        write_zeros(place(channels_, 0), loopback_);
    }
    abandon();
    return missing;
}

void PulseWindow::abandon() {
    filled_ = missing_ = 0;
    loopback_torn_ = false;
}

} // namespace pulsecomp
