#pragma once

#include <cstring>
#include <string_view>

namespace pulsecomp::io {

/// The number at `offset` in a binary header, or 0 if the header ends too soon.
template <class T>
T little_endian(std::string_view bytes, std::size_t offset) {
    T value{};
    if (offset + sizeof(T) <= bytes.size()) {
        std::memcpy(&value, bytes.data() + offset, sizeof(T));
    }
    return value;
}

} // namespace pulsecomp::io
