#pragma once

#include "io/layout.h"

/// Where a WAV file's samples end. Its header is only a clue: the 32-bit sizes wrap past 4 GiB,
/// a recorder that is killed leaves them at zero or out of date, and one that writes to a pipe
/// makes them up. So the samples run to the end of the file, less the chunks that follow them.
namespace pulsecomp::io {

/// What the header claims, in bytes.
struct WavSizes {
    std::uint64_t samples = 0;
    std::uint64_t trailer = 0; ///< From the end of the samples to the end of the file.
    std::size_t frame = 1;
};

struct WavLength {
    std::uint64_t bytes = unbounded;
    std::optional<Warning> warning; ///< Empty if nothing suggests that samples are missing.
};

/// For a regular file, whose first sample lies `start` bytes ahead.
WavLength find_wav_length(FileSource& file, std::uint64_t start, const WavSizes& stated);

/// Makes the samples of a pipe, which stands at the first, the source of `layout`.
void stream_wav_samples(std::unique_ptr<FileSource> pipe, const WavSizes& stated, Layout& layout);

/// Whether a size is one that recorders write when they do not know the true one.
bool is_unknown_wav_size(std::uint64_t bytes);

} // namespace pulsecomp::io
