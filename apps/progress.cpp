#include "progress.h"

#include <fmt/format.h>

#include <unistd.h>

namespace pulsecomp::cli {

Progress::Progress(std::optional<std::uint64_t> total)
    : total_(total), on_terminal_(::isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
    if (shown_) {
        std::fputs("\r\033[K", stderr);
    }
}

void Progress::show(std::uint64_t done) {
    const auto now = Clock::now();
    if (!on_terminal_ || done == 0 || (shown_ && now - *shown_ < std::chrono::milliseconds(200))) {
        return;
    }
    shown_ = now;
    const auto samples = static_cast<double>(done);
    const double rate = samples / std::chrono::duration<double>(now - began_).count();
    std::string line = fmt::format("{:.1f} M samples, {:.1f} MS/s", samples / 1e6, rate / 1e6);
    if (total_ && *total_ >= done) {
        const auto total = static_cast<double>(*total_);
        line = fmt::format("{:3.0f}%  {}, {:.0f} s left", 100 * samples / total, line,
                           (total - samples) / rate);
    }
    std::fputs(fmt::format("\r{}\033[K", line).c_str(), stderr);
}

} // namespace pulsecomp::cli
