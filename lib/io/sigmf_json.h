#pragma once

#include "io/layout.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <optional>

namespace pulsecomp::io {

using Json = nlohmann::json;

/// The value as a count, if it is a whole number from 0 to 2^63 - 1, however it is written.
inline std::optional<std::uint64_t> as_count(const Json& value) {
    if (value.is_number_unsigned() && value.get<std::uint64_t>() >> 63 == 0) {
        return value.get<std::uint64_t>();
    }
    if (const double real = value.is_number() ? value.get<double>() : -1;
        real >= 0 && real < 0x1p63 && real == std::floor(real)) {
        return static_cast<std::uint64_t>(real);
    }
    return std::nullopt;
}

/// The member of an object; null if there is none.
inline const Json& member(const Json& object, const char* key) {
    static const Json none;
    const auto found = object.find(key);
    return found == object.end() ? none : *found;
}

[[noreturn]] inline void refuse_field(const char* key, const Json& value, std::string_view wanted) {
    throw RecordingError(value.is_null() ? fmt::format("its metadata lacks {}", key)
                                         : fmt::format("{} is {}, but must be {}", key,
                                                       excerpt(value.dump(-1, ' ', true)), wanted));
}

/// Empty if there is no such member. Throws RecordingError if it is out of range.
inline std::optional<std::uint64_t> count_field(const Json& object, const char* key,
                                                std::uint64_t least = 0,
                                                std::uint64_t greatest = unbounded / 2) {
    const Json& value = member(object, key);
    const auto count = as_count(value);
    if (!value.is_null() && (!count || *count < least || *count > greatest)) {
        refuse_field(key, value, fmt::format("a whole number from {} to {}", least, greatest));
    }
    return count;
}

inline std::string text_field(const Json& object, const char* key) {
    const Json& value = member(object, key);
    if (!value.is_null() && !value.is_string()) {
        refuse_field(key, value, "a string");
    }
    return value.is_null() ? "" : value.get<std::string>();
}

/// The index by which the metadata calls the data's first sample. SigMF counts from `core:offset`,
/// but some programs that set it still count from 0.
inline std::uint64_t index_origin(const Json& root) {
    const std::uint64_t offset =
        as_count(member(member(root, "global"), "core:offset")).value_or(0);
    for (const Json& capture : member(root, "captures")) {
        if (as_count(member(capture, "core:sample_start")).value_or(0) < offset) {
            return 0;
        }
    }
    return offset;
}

} // namespace pulsecomp::io
