#include "io/wav_decoder.h"

#include <fmt/core.h>
#include <sndfile.h>

namespace pulsecomp::io {
namespace {

/// The decoded samples: 16-bit PCM as it is, and everything else as floats.
class WavSource final : public Source {
public:
    explicit WavSource(std::unique_ptr<FileSource> file)
        : file_(std::move(file)),
          sound_(sf_open_fd(file_->descriptor(), SFM_READ, &info_, SF_FALSE), sf_close) {
        if (!sound_) {
            throw RecordingError(
                fmt::format("its samples cannot be decoded: {}", sf_strerror(nullptr)));
        }
    }

    std::size_t read(void* out, std::size_t bytes) override {
        const auto frames = static_cast<sf_count_t>(bytes / frame_bytes());
        const sf_count_t got = pcm16()
                                   ? sf_readf_short(sound_.get(), static_cast<short*>(out), frames)
                                   : sf_readf_float(sound_.get(), static_cast<float*>(out), frames);
        if (sf_error(sound_.get()) != SF_ERR_NO_ERROR) {
            throw RecordingError(sf_strerror(sound_.get()));
        }
        return static_cast<std::size_t>(got) * frame_bytes();
    }

    void skip(std::uint64_t bytes) override {
        const auto frames = static_cast<sf_count_t>(bytes / frame_bytes());
        if (frames > 0 && sf_seek(sound_.get(), frames, SEEK_CUR) < 0) {
            throw RecordingError(sf_strerror(sound_.get()));
        }
    }

    std::optional<std::uint64_t> size() const override { return info_.frames * frame_bytes(); }

    bool pcm16() const { return (info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_PCM_16; }
    const SF_INFO& info() const { return info_; }

private:
    std::size_t frame_bytes() const {
        return static_cast<std::size_t>(info_.channels) * (pcm16() ? 2 : 4);
    }

    std::unique_ptr<FileSource> file_;
    SF_INFO info_{};
    std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_;
};

} // namespace

Layout decode_wav(std::unique_ptr<FileSource> file) {
    if (!file->size()) {
        throw RecordingError(
            "a pipe may carry only little-endian WAV or RF64, in PCM or float; save it to a file");
    }
    auto wav = std::make_unique<WavSource>(std::move(file));
    Layout layout;
    layout.datatype = wav->pcm16() ? Datatype{false, 'i', 16} : Datatype{false, 'f', 32};
    layout.info.channels = static_cast<std::size_t>(wav->info().channels);
    layout.info.sample_rate = wav->info().samplerate;
    layout.extents = {{0, wav->size().value_or(unbounded)}};
    layout.source = std::move(wav);
    return layout;
}

} // namespace pulsecomp::io
