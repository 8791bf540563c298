#pragma once

#include <pulsecomp/radio_time.h>

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <typeinfo>

/// What the blocks on the radio's side of the compressor share.
namespace gr::pulsecomp {

/// The source that an input of a running block leads back to, by each block's first input.
inline const gr::block& source_of(const gr::block& block, int port = 0) {
    const gr::block& writer = *block.detail()->input(port)->buffer()->link();
    return writer.detail()->ninputs() > 0 ? source_of(writer) : writer; // Streams have no loops.
}

/// Whether a block is one of `gr::<component>`'s. Only its type tells, and asking for the type's
/// name saves linking with that component.
inline bool is_from(const gr::block& block, const std::string& component) {
    const std::string mangled = "2gr" + std::to_string(component.size()) + component;
    return std::string_view(typeid(block).name()).contains(mangled);
}

/// Whether the first input of a running block leads back to GNU Radio's Soapy source.
inline bool fed_by_soapy(const gr::block& block) {
    return is_from(source_of(block), "soapy");
}

inline pmt::pmt_t time_tag(::pulsecomp::RadioTime time) {
    return pmt::make_tuple(pmt::from_uint64(time.seconds), pmt::from_double(time.fraction));
}

inline bool is_time_tag(const pmt::pmt_t& value) {
    if (!pmt::is_tuple(value) || pmt::length(value) != 2) {
        return false;
    }
    const pmt::pmt_t seconds = pmt::tuple_ref(value, 0);
    const pmt::pmt_t fraction = pmt::tuple_ref(value, 1);
    return (pmt::is_uint64(seconds) || pmt::is_integer(seconds)) &&
           (pmt::is_real(fraction) || pmt::is_integer(fraction));
}

/// Throws std::invalid_argument if `value` is not a time.
inline ::pulsecomp::RadioTime read_time_tag(const pmt::pmt_t& value) {
    if (!is_time_tag(value)) {
        throw std::invalid_argument("a time must be a tuple of whole and fractional seconds, not " +
                                    pmt::write_string(value));
    }
    const pmt::pmt_t seconds = pmt::tuple_ref(value, 0);
    return {pmt::is_integer(seconds) ? pmt::to_long(seconds)
                                     : static_cast<std::int64_t>(pmt::to_uint64(seconds)),
            pmt::to_double(pmt::tuple_ref(value, 1))};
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

/// One number of a dictionary, such as a `range_axis`. Throws if it has none of that name.
inline double read_field(const pmt::pmt_t& dictionary, const pmt::pmt_t& key) {
    return read_number(key, pmt::dict_ref(dictionary, key, pmt::PMT_NIL));
}

} // namespace gr::pulsecomp
