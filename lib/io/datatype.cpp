#include "io/datatype.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <type_traits>

namespace pulsecomp::io {
namespace {

static_assert(std::endian::native == std::endian::little);

using EngineFormat = std::pair<std::string_view, InputFormat>;
constexpr std::array<EngineFormat, 6> engine_formats = {{{"cf32_le", InputFormat::cf32},
                                                         {"ci16_le", InputFormat::ci16},
                                                         {"ci8", InputFormat::ci8},
                                                         {"cu8", InputFormat::cu8},
                                                         {"rf32_le", InputFormat::rf32},
                                                         {"ri16_le", InputFormat::ri16}}};

template <class T, bool Swap>
void scale_values(const std::byte* in, std::size_t count, float* out) {
    for (std::size_t i = 0; i < count; ++i) {
        std::array<std::byte, sizeof(T)> bytes;
        std::memcpy(bytes.data(), in + i * sizeof(T), sizeof(T));
        if constexpr (Swap) {
            std::ranges::reverse(bytes);
        }
        const auto value = std::bit_cast<T>(bytes);
        if constexpr (std::is_floating_point_v<T> || sizeof(T) == 8) {
            out[i] = static_cast<float>(value);
        } else {
            constexpr auto half = std::uint32_t{1} << (8 * sizeof(T) - 1);
            const auto centred = static_cast<std::make_signed_t<T>>(
                std::is_signed_v<T> ? value : static_cast<T>(value - half));
            out[i] = static_cast<float>(centred) * (1.0F / half);
        }
    }
}

void scale_24_bits(const std::byte* in, std::size_t count, float* out) {
    for (std::size_t i = 0; i < count; ++i, in += 3) {
        std::int16_t high = 0;
        std::memcpy(&high, in + 1, sizeof high);
        out[i] = static_cast<float>(high * 256 + std::to_integer<int>(in[0])) * 0x1p-23F;
    }
}

template <class T>
auto scaler_for(bool swap) {
    return swap ? scale_values<T, true> : scale_values<T, false>;
}

template <class Signed>
auto integer_scaler(const Datatype& type) {
    return type.kind == 'i' ? scaler_for<Signed>(type.big_endian)
                            : scaler_for<std::make_unsigned_t<Signed>>(type.big_endian);
}

auto scaler(const Datatype& type) {
    const bool real = type.kind == 'f';
    switch (type.bits) {
    case 8: return integer_scaler<std::int8_t>(type);
    case 16: return integer_scaler<std::int16_t>(type);
    case 24: return &scale_24_bits;
    case 32: return real ? scaler_for<float>(type.big_endian) : integer_scaler<std::int32_t>(type);
    default: return real ? scaler_for<double>(type.big_endian) : integer_scaler<std::int64_t>(type);
    }
}

} // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return lower;
}

std::optional<Datatype> Datatype::parse(std::string_view text) {
    static const std::map<std::string, std::string> aliases = {
        {"cfile", "cf32"}, {"fc32", "cf32"}, {"fc64", "cf64"}, {"cs32", "ci32"}, {"cs16", "ci16"},
        {"sc16", "ci16"},  {"cs8", "ci8"},   {"sc8", "ci8"},   {"f32", "rf32"},  {"s16", "ri16"}};
    std::string name = lower_case(text);
    const bool big_endian = name.ends_with("_be");
    if (big_endian || name.ends_with("_le")) {
        name.resize(name.size() - 3);
    }
    if (const auto alias = aliases.find(name); alias != aliases.end()) {
        name = alias->second;
    }
    if (name.size() < 3 || (name[0] != 'c' && name[0] != 'r')) {
        return std::nullopt;
    }
    for (const std::size_t bits : {8, 16, 32, 64}) {
        if (name.substr(2) == std::to_string(bits) &&
            (name[1] == 'i' || name[1] == 'u' || (name[1] == 'f' && bits >= 32))) {
            return Datatype{name[0] == 'c', name[1], bits, big_endian && bits > 8};
        }
    }
    return std::nullopt;
}

std::string Datatype::name() const {
    const char* const order = big_endian ? "_be" : "_le";
    return fmt::format("{}{}{}{}", complex ? 'c' : 'r', kind, bits, bits > 8 ? order : "");
}

Datatype Datatype::of(InputFormat format) {
    return *parse(std::ranges::find(engine_formats, format, &EngineFormat::second)->first);
}

std::optional<InputFormat> Datatype::engine_format() const {
    const auto found = std::ranges::find(engine_formats, name(), &EngineFormat::first);
    return found == engine_formats.end() ? std::nullopt : std::optional(found->second);
}

void Datatype::to_floats(const std::byte* in, std::size_t samples, float* out) const {
    const std::size_t count = samples * components();
    scaler (*this)(in, count, out);
    if (spare_bits > 0) {
        const auto gain = static_cast<float>(1U << spare_bits);
        std::transform(out, out + count, out, [gain](float value) { return value * gain; });
    }
}

void Datatype::fill_zeros(std::byte* out, std::size_t samples) const {
    const std::size_t bytes = samples * size();
    std::fill_n(out, bytes, std::byte{0});
    if (kind == 'u' && bits < 64) {
        for (std::size_t i = big_endian ? 0 : bits / 8 - 1; i < bytes; i += bits / 8) {
            out[i] = std::byte{0x80};
        }
    }
}

} // namespace pulsecomp::io
