#pragma once

#include <cstddef>
#include <string_view>

/// Telling a file's format by its first bytes, since its name may say nothing or mislead.
namespace pulsecomp::io {

/// The first bytes that the functions here need.
inline constexpr std::size_t signature_bytes = 264;

/// "wav", "npy", "mat" or "sdriq", or nothing for bytes that may be raw samples or text. Throws a
/// RecordingError that names any other container. The shortest signatures do not count in a file
/// that is `said_to_be_raw`.
std::string_view format_by_signature(std::string_view head, bool said_to_be_raw);

bool has_mat_signature(std::string_view head);
/// An SDRangel header has no fixed bytes, so its checksum serves.
bool has_sdriq_signature(std::string_view head);

} // namespace pulsecomp::io
