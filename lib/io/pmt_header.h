#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace pulsecomp::io {

/// One entry of a dictionary, with the first numbers and symbols in its value. A time has two
/// numbers, and a dictionary of numbers has a symbol for each.
struct PmtEntry {
    static constexpr std::size_t most = 4;

    std::string_view key;
    std::array<long double, most> numbers{};
    std::array<std::string_view, most> symbols{};
    std::size_t number_count = 0;
    std::size_t symbol_count = 0;

    /// The number that goes by this name, if the value is a dictionary of numbers.
    std::optional<long double> named(std::string_view name) const;
};

/// The entries in their stored order, which begins with the one that was set last.
struct PmtDictionary {
    std::vector<PmtEntry> entries;

    /// Null if there is no such entry.
    const PmtEntry* find(std::string_view key) const;
};

/// Reads a dictionary as GNU Radio's pmt::serialize() writes it, without needing GNU Radio. The
/// result points into `bytes`.
PmtDictionary parse_pmt_dictionary(std::string_view bytes);

} // namespace pulsecomp::io
