#include "io/growing_metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace pulsecomp::io {
namespace {

constexpr std::size_t page_bytes = 4096;
/// A capture that is replaced may become this much longer.
constexpr std::size_t capture_growth = 256;
constexpr std::string_view list_of_captures = "\"captures\": [";

} // namespace

GrowingMetadata::GrowingMetadata(std::unique_ptr<OutputFile> file, const std::string& metadata,
                                 OutputFile& data)
    : path_(absolute(file->path())), file_(std::move(file)) {
    text_ = metadata.substr(0, metadata.find(list_of_captures) + list_of_captures.size());
    describe(metadata);
    file_->write(metadata);
    data.reveal(file_.get());
}

void GrowingMetadata::describe(const std::string& metadata) {
    // The global fields come last, by the order of the alphabet.
    tail_ = metadata.substr(metadata.find("\n  ]", metadata.find(list_of_captures)));
    room_ = 0;
}

void GrowingMetadata::set_capture(std::size_t number, std::string_view capture) {
    const std::string line = fmt::format("{}\n    {}", number == 0 ? "" : ",", capture);
    if (number == captures_) {
        const std::size_t left = page_bytes - text_.size() % page_bytes;
        last_capture_ = text_.size() + (line.size() + capture_growth > left ? left : 0);
        ++captures_;
    } else if (number + 1 != captures_) {
        throw std::logic_error("only the last capture can be replaced");
    }
    unchanged_ = std::min(unchanged_, last_capture_);
    text_.resize(last_capture_, ' ');
    text_ += line;
}

void GrowingMetadata::flush(std::size_t limit) {
    if (captures_ == 0 || (room_ > 0 && unchanged_ == text_.size())) {
        return;
    }
    if (text_.size() + tail_.size() > limit) {
        throw std::runtime_error(fmt::format(
            "{} has reached its limit of {} MiB, with {} gaps and other events. If a stream has "
            "one at every pulse, as bursts do, record behind pulse_framer",
            path_.string(), limit >> 20, captures_));
    }
    if (text_.size() > room_) {
        return replace_file(std::min(2 * text_.size() + page_bytes, limit - tail_.size()));
    }
    // Blanks cover what is left of a longer capture.
    std::string change = text_.substr(unchanged_);
    change.resize(std::max(text_.size(), written_) - unchanged_, ' ');
    file_->write_at(unchanged_, change);
    unchanged_ = written_ = text_.size();
}

void GrowingMetadata::trim() {
    if (room_ > text_.size()) {
        replace_file(text_.size());
    }
}

void GrowingMetadata::replace_file(std::size_t room) {
    auto file = std::make_unique<OutputFile>(path_, Overwrite{.force = true});
    file->write(text_);
    file->write(std::string(room - text_.size(), ' ') + tail_);
    file->reveal();
    file_ = std::move(file);
    unchanged_ = written_ = text_.size();
    room_ = room;
}

} // namespace pulsecomp::io
