#pragma once

#include "io/layout.h"

namespace pulsecomp::io {

/// Has libsndfile decode a WAV file whose samples cannot be read as they lie: companded or ADPCM,
/// big-endian or Wave64. Each track is a real channel.
Layout decode_wav(std::unique_ptr<FileSource> file);

} // namespace pulsecomp::io
