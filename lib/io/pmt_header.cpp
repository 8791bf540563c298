#include "io/pmt_header.h"

#include <pulsecomp/recording.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace pulsecomp::io {
namespace {

/// From GNU Radio's pmt_serial_tags.h.
enum class PmtTag {
    yes,
    no,
    symbol,
    int32,
    real,
    complex,
    nil,
    pair,
    vector,
    dictionary,
    uniform_vector,
    uint64,
    tuple,
    int64,
};

class PmtCursor {
public:
    explicit PmtCursor(std::string_view bytes) : rest_(bytes) {}

    PmtDictionary dictionary() {
        std::vector<PmtEntry> entries;
        entries.reserve(8);
        // Before GNU Radio 3.9 a dictionary was a plain list of pairs.
        for (PmtTag link = tag(); link != PmtTag::nil; link = tag()) {
            if ((link != PmtTag::dictionary && link != PmtTag::pair) || tag() != PmtTag::pair ||
                tag() != PmtTag::symbol) {
                throw RecordingError("a header is not a dictionary");
            }
            if (entries.size() == most_entries) {
                throw RecordingError(fmt::format("a header has over {} entries", most_entries));
            }
            value(entries.emplace_back(take(integer(2))), 0);
        }
        return {std::move(entries)};
    }

private:
    static constexpr std::size_t most_entries = 1 << 16;

    std::string_view take(std::uint64_t bytes) {
        if (bytes > rest_.size()) {
            throw RecordingError("a header ends in the middle of a value");
        }
        const std::string_view taken = rest_.substr(0, bytes);
        rest_.remove_prefix(bytes);
        return taken;
    }

    std::uint64_t integer(std::size_t bytes) {
        std::uint64_t number = 0;
        for (const char byte : take(bytes)) {
            number = number << 8 | static_cast<unsigned char>(byte);
        }
        return number;
    }

    PmtTag tag() { return static_cast<PmtTag>(integer(1)); }

    void skip_uniform_vector() {
        // u8, s8, u16, s16, u32, s32, u64, s64, f32, f64, c32 and c64.
        constexpr std::array<std::uint64_t, 12> sizes = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};
        const std::uint64_t type = integer(1) & 0x7f;
        if (type >= sizes.size()) {
            throw RecordingError("a header holds a vector of an unknown type");
        }
        const std::uint64_t count = integer(4);
        take(integer(1));
        take(count * sizes[type]);
    }

    /// Reads one value, and keeps its first numbers and symbols.
    void value(PmtEntry& entry, std::size_t depth) {
        if (depth > max_metadata_depth) {
            throw RecordingError(
                fmt::format("a header is nested over {} levels deep", max_metadata_depth));
        }
        PmtTag type = tag();
        for (; type == PmtTag::pair || type == PmtTag::dictionary; type = tag()) {
            value(entry, depth + 1);
        }
        const auto keep = [&](long double number) {
            if (entry.number_count < PmtEntry::most) {
                entry.numbers[entry.number_count++] = number;
            }
        };
        switch (type) {
        case PmtTag::yes: return keep(1);
        case PmtTag::no: return keep(0);
        case PmtTag::int32: return keep(static_cast<std::int32_t>(integer(4)));
        case PmtTag::int64: return keep(static_cast<std::int64_t>(integer(8)));
        case PmtTag::uint64: return keep(integer(8));
        case PmtTag::real: return keep(std::bit_cast<double>(integer(8)));
        case PmtTag::symbol:
            if (const std::string_view text = take(integer(2));
                entry.symbol_count < PmtEntry::most) {
                entry.symbols[entry.symbol_count++] = text;
            }
            return;
        case PmtTag::complex: take(16); return;
        case PmtTag::nil: return;
        case PmtTag::uniform_vector: return skip_uniform_vector();
        case PmtTag::vector:
        case PmtTag::tuple:
            for (std::uint64_t left = integer(4); left > 0; --left) {
                value(entry, depth + 1);
            }
            return;
        default: throw RecordingError("a header holds a value of an unknown type");
        }
    }

    std::string_view rest_;
};

} // namespace

std::optional<long double> PmtEntry::named(std::string_view name) const {
    const auto place = static_cast<std::size_t>(std::ranges::find(symbols, name) - symbols.begin());
    return place < number_count ? std::optional(numbers[place]) : std::nullopt;
}

const PmtEntry* PmtDictionary::find(std::string_view key) const {
    const auto found = std::ranges::find(entries, key, &PmtEntry::key);
    return found == entries.end() ? nullptr : &*found;
}

PmtDictionary parse_pmt_dictionary(std::string_view bytes) {
    return PmtCursor(bytes).dictionary();
}

} // namespace pulsecomp::io
