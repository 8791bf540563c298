#include <pulsecomp/sample.h>

#include <cstdint>
#include <cstring>

namespace pulsecomp {
namespace {

template <class T>
void widen_complex(const void* in, std::size_t count, Sample* out, float zero, float scale) {
    const auto* values = static_cast<const T*>(in);
    auto* parts = reinterpret_cast<float*>(out);
    for (std::size_t i = 0; i < 2 * count; ++i) {
        parts[i] = (static_cast<float>(values[i]) - zero) * scale;
    }
}

template <class T>
void widen_real(const void* in, std::size_t count, Sample* out, float scale) {
    const auto* values = static_cast<const T*>(in);
    auto* parts = reinterpret_cast<float*>(out);
    for (std::size_t i = 0; i < count; ++i) {
        parts[2 * i] = static_cast<float>(values[i]) * scale;
        parts[2 * i + 1] = 0;
    }
}

} // namespace

void convert(InputFormat format, const void* in, std::size_t count, Sample* out) {
    if (count == 0) {
        return;
    }
    switch (format) {
    case InputFormat::cf32: std::memcpy(out, in, count * sizeof(Sample)); break;
    case InputFormat::ci16: widen_complex<std::int16_t>(in, count, out, 0, 0x1p-15F); break;
    case InputFormat::ci8: widen_complex<std::int8_t>(in, count, out, 0, 0x1p-7F); break;
    case InputFormat::cu8: widen_complex<std::uint8_t>(in, count, out, 128, 0x1p-7F); break;
    case InputFormat::rf32: widen_real<float>(in, count, out, 1); break;
    case InputFormat::ri16: widen_real<std::int16_t>(in, count, out, 0x1p-15F); break;
    }
}

} // namespace pulsecomp
