#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace pulsecomp::io {

/// Throws std::invalid_argument if `path` ends as a known format does, and not in one of the
/// `fitting` extensions. `choices` are the endings to advise.
void check_output_name(const std::filesystem::path& path,
                       std::initializer_list<std::string_view> fitting, std::string_view choices);

} // namespace pulsecomp::io
