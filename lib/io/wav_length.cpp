#include "io/wav_length.h"

#include "io/little_endian.h"

#include <fmt/core.h>

#include <algorithm>

namespace pulsecomp::io {
namespace {

constexpr std::uint64_t wav_size_wrap = std::uint64_t{1} << 32;
constexpr std::size_t chunk_header_bytes = 8;
constexpr std::size_t max_wav_trailer = std::size_t{16} << 20;
/// How far from the end to look for chunks, when the sizes do not say where they begin. A pipe
/// must hold this much back until more arrives.
constexpr std::size_t file_tail_bytes = std::size_t{256} << 10;
constexpr std::size_t pipe_tail_bytes = 4096;

bool begins_with_metadata(std::string_view bytes) {
    constexpr std::string_view names[] = {"LIST", "id3 ", "ID3",  "TAG",  "auxi", "cue ", "bext",
                                          "iXML", "JUNK", "PAD ", "PEAK", "smpl", "_PMX", "guan"};
    return std::ranges::any_of(names, [&](auto name) { return bytes.starts_with(name); });
}

bool begins_with_more_samples(std::string_view bytes) {
    return bytes.starts_with("RIFF") || bytes.starts_with("data");
}

/// What follows the samples if they end `offset` bytes on, or nothing if they go on there.
std::optional<std::string> trailer_at(FileSource& file, std::uint64_t offset,
                                      const WavSizes& stated) {
    const std::size_t promised = stated.trailer <= max_wav_trailer ? stated.trailer : 0;
    const std::string_view next = file.peek(std::max(promised, chunk_header_bytes) + 1, offset);
    const bool padded = stated.samples % 2 == 1 && next.starts_with('\0');
    const std::string_view chunk = next.substr(padded ? 1 : 0, chunk_header_bytes);
    const bool ends = next.size() < chunk_header_bytes || next.size() == promised ||
                      begins_with_metadata(chunk) || begins_with_more_samples(chunk);
    return ends ? std::optional<std::string>(chunk) : std::nullopt;
}

/// The length of a file's last bytes without the whole chunks that they end with.
std::size_t before_last_chunks(std::string_view tail) {
    std::size_t end = tail.size();
    for (std::size_t at = end; at-- > 0;) {
        const std::size_t size = little_endian<std::uint32_t>(tail, at + 4);
        const std::size_t stop = at + chunk_header_bytes + size;
        if ((stop == end || stop + size % 2 == end) && begins_with_metadata(tail.substr(at))) {
            end = at;
        }
    }
    return end;
}

std::optional<Warning> length_warning(const WavSizes& stated, std::uint64_t held,
                                      std::string_view trailer) {
    if (begins_with_more_samples(trailer)) {
        return Warning{WarningKind::left_out,
                       fmt::format("another recording follows its first {} samples, and was left",
                                   held / stated.frame)};
    }
    if (is_unknown_wav_size(stated.samples) ||
        (held >= stated.samples && (held - stated.samples) % wav_size_wrap == 0)) {
        return std::nullopt;
    }
    if (held < stated.samples) {
        return Warning{WarningKind::cut_off,
                       fmt::format("it is cut off after {} of its {} samples", held / stated.frame,
                                   stated.samples / stated.frame)};
    }
    return Warning{
        WarningKind::doubtful,
        fmt::format("its header counts {} samples, but it holds {}, which were all read; its "
                    "end may be missing",
                    stated.samples / stated.frame, held / stated.frame)};
}

/// The samples of a pipe, whose end shows only on coming to it.
class WavPipe final : public Source {
public:
    WavPipe(std::unique_ptr<FileSource> pipe, const WavSizes& stated)
        : pipe_(std::move(pipe)), stated_(stated),
          possible_end_(stated.samples == 0 ? unbounded : stated.samples) {}

    std::size_t read(void* out, std::size_t bytes) override {
        std::size_t filled = 0;
        while (const std::size_t count = samples_ahead(bytes - filled)) {
            filled += pipe_->read(static_cast<std::byte*>(out) + filled, count);
            position_ += count;
        }
        return filled;
    }

    std::optional<std::uint64_t> size() const override { return std::nullopt; }

    std::uint64_t ready(std::size_t least, double seconds) const override {
        const std::uint64_t waiting =
            end_ ? unbounded : pipe_->ready(least + pipe_tail_bytes, seconds);
        return waiting - std::min<std::uint64_t>(waiting, pipe_tail_bytes);
    }

    std::optional<Warning> warning() const { return length_warning(stated_, position_, trailer_); }

private:
    /// How many of the next `wanted` bytes are known to be samples: none only at the end.
    std::size_t samples_ahead(std::size_t wanted) {
        if (wanted > 0 && !end_ && position_ == possible_end_) {
            if (const auto trailer = trailer_at(*pipe_, 0, stated_)) {
                trailer_ = *trailer;
                end_ = position_;
            }
            possible_end_ += wav_size_wrap;
        }
        if (wanted > 0 && !end_) {
            constexpr std::uint64_t step = std::uint64_t{128} << 10;
            const std::size_t count = std::min({wanted, step, possible_end_ - position_});
            const std::size_t ahead = pipe_->peek(count + pipe_tail_bytes).size();
            if (ahead == count + pipe_tail_bytes) {
                return count;
            }
            find_end(ahead);
        }
        return std::min(wanted, end_.value_or(unbounded) - position_);
    }

    /// The pipe has closed, with `rest` bytes left in it.
    void find_end(std::size_t rest) {
        const std::uint64_t stated = possible_end_ - position_;
        const auto trailer = stated <= rest ? trailer_at(*pipe_, stated, stated_) : std::nullopt;
        trailer_ = trailer.value_or("");
        end_ = position_ + (trailer ? stated : before_last_chunks(pipe_->peek(rest)));
    }

    std::unique_ptr<FileSource> pipe_;
    WavSizes stated_;
    std::uint64_t position_ = 0;
    std::uint64_t possible_end_; ///< The next length that the header's size may stand for.
    std::optional<std::uint64_t> end_;
    std::string trailer_;
};

} // namespace

bool is_unknown_wav_size(std::uint64_t bytes) {
    // The largest signed or unsigned number, less a margin that each program chooses for itself.
    constexpr std::uint64_t margin = 0x10000;
    const auto just_under = [&](std::uint64_t limit) { return limit - bytes <= margin; };
    return bytes == 0 || just_under(wav_size_wrap / 2) || just_under(wav_size_wrap) ||
           bytes >= unbounded / 2;
}

WavLength find_wav_length(FileSource& file, std::uint64_t start, const WavSizes& stated) {
    const std::uint64_t rest = file.size().value_or(start) - start;
    if (stated.samples > 0 && stated.samples <= rest) {
        const std::uint64_t held = rest - (rest - stated.samples) % wav_size_wrap;
        if (const auto trailer = trailer_at(file, start + held, stated)) {
            return {held, length_warning(stated, held, *trailer)};
        }
    }
    const std::uint64_t before = rest - std::min(rest, file_tail_bytes);
    const std::uint64_t held =
        before + before_last_chunks(file.peek(rest - before, start + before));
    return {held, length_warning(stated, held, {})};
}

void stream_wav_samples(std::unique_ptr<FileSource> pipe, const WavSizes& stated, Layout& layout) {
    auto samples = std::make_unique<WavPipe>(std::move(pipe), stated);
    layout.closing_warning = [source = samples.get()] { return source->warning(); };
    layout.source = std::move(samples);
}

} // namespace pulsecomp::io
