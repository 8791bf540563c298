#pragma once

#include <pulsecomp/sample.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace pulsecomp::io {

/// How one sample is stored.
struct Datatype {
    bool complex = true;
    char kind = 'f'; ///< 'f', 'i' or 'u', as in SigMF and NumPy.
    std::size_t bits = 32;
    bool big_endian = false;
    /// High bits of an integer that only repeat its sign, as when 24 bits are kept in 32.
    std::size_t spare_bits = 0;

    /// Reads SigMF's spelling ("ci16_le"), or that of a file extension ("cs16", "cfile").
    static std::optional<Datatype> parse(std::string_view text);
    static Datatype of(InputFormat format);
    std::string name() const;
    bool operator==(const Datatype&) const = default;

    std::size_t components() const { return complex ? 2 : 1; }
    std::size_t size() const { return components() * bits / 8; }
    /// The engine's name for it, if the engine takes it as it is.
    std::optional<InputFormat> engine_format() const;

    /// Integers scale by 2^-(bits-1), but for 64-bit ones: no converter makes those, and NumPy
    /// stores a code such as [1, 1, -1] in them.
    void to_floats(const std::byte* in, std::size_t samples, float* out) const;
    /// Stores samples whose value is zero.
    void fill_zeros(std::byte* out, std::size_t samples) const;
};

std::string lower_case(std::string_view text);

} // namespace pulsecomp::io
