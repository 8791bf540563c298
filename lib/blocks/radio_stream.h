#pragma once

#include <pulsecomp/radio_time.h>

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <typeinfo>

/// What the blocks on the radio's side of the compressor share.
namespace gr::pulsecomp {

/// A ring this large keeps the scheduler's overhead small, and still fits in cache.
inline constexpr std::size_t radio_ring_bytes = std::size_t{2} << 20;

inline void enlarge_output_rings(gr::block& block, std::size_t ports, std::size_t item_size) {
    const auto items = static_cast<long>(std::max<std::size_t>(radio_ring_bytes / item_size, 4));
    for (std::size_t port = 0; port < ports; ++port) {
        block.set_min_output_buffer(static_cast<int>(port), items);
    }
}

/// Whether the first input of a running block leads back to GNU Radio's Soapy source. Only that
/// block's type tells, and asking for the type's name saves linking with gr-soapy.
inline bool fed_by_soapy(const gr::block& block) {
    const gr::block* source = &block;
    while (source->detail()->ninputs() > 0) { // The scheduler allows streams no loops.
        source = source->detail()->input(0)->buffer()->link().get();
    }
    return std::string_view(typeid(*source).name()).find("2gr5soapy") != std::string_view::npos;
}

inline pmt::pmt_t time_tag(::pulsecomp::RadioTime time) {
    return pmt::make_tuple(pmt::from_uint64(time.seconds), pmt::from_double(time.fraction));
}

/// Throws std::invalid_argument if `value` is not a time.
inline ::pulsecomp::RadioTime read_time_tag(const pmt::pmt_t& value) {
    if (pmt::is_tuple(value) && pmt::length(value) == 2) {
        const pmt::pmt_t seconds = pmt::tuple_ref(value, 0);
        const pmt::pmt_t fraction = pmt::tuple_ref(value, 1);
        if ((pmt::is_uint64(seconds) || pmt::is_integer(seconds)) &&
            (pmt::is_real(fraction) || pmt::is_integer(fraction))) {
            return {pmt::is_integer(seconds) ? pmt::to_long(seconds)
                                             : static_cast<std::int64_t>(pmt::to_uint64(seconds)),
                    pmt::to_double(fraction)};
        }
    }
    throw std::invalid_argument("a time must be a tuple of whole and fractional seconds, not " +
                                pmt::write_string(value));
}

/// Throws std::invalid_argument, naming it, if `value` is not a real number.
inline double read_number(const pmt::pmt_t& name, const pmt::pmt_t& value) {
    if (pmt::is_uint64(value)) {
        return static_cast<double>(pmt::to_uint64(value));
    }
    if (pmt::is_real(value) || pmt::is_integer(value)) {
        return pmt::to_double(value);
    }
    throw std::invalid_argument(pmt::write_string(name) + " must be a number, not " +
                                pmt::write_string(value));
}

} // namespace gr::pulsecomp
