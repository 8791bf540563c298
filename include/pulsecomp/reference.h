#pragma once

#include <pulsecomp/filter.h>

#include <optional>
#include <variant>

namespace pulsecomp {

/// A reference that comes with each pulse: from a loopback channel, a magnetron's sample or a noise
/// waveform. A block takes it on its last input, as a vector of `length` samples.
struct Live {
    std::size_t length = 0;
    /// How those samples are stored. By default they are like the input's.
    std::optional<InputFormat> format = std::nullopt;
};

/// What a compressor or detector correlates with. Samples, a Filter and a Live all convert to one.
class Reference {
public:
    // NOLINTBEGIN(google-explicit-constructor): each of these is a kind of reference
    Reference(Filter filter) : kind_(std::move(filter)) {}
    Reference(std::vector<Sample> samples) : kind_(Filter(std::move(samples))) {}
    Reference(std::initializer_list<Sample> samples) : kind_(Filter(samples)) {}
    Reference(Live live) : kind_(live) {}
    // NOLINTEND(google-explicit-constructor)

    /// Each is null unless the reference is of that kind.
    const Filter* filter() const { return std::get_if<Filter>(&kind_); }
    const Live* live() const { return std::get_if<Live>(&kind_); }

    /// Samples in one reference.
    std::size_t length() const { return live() ? live()->length : filter()->length(); }
    std::size_t bank() const { return live() ? 1 : filter()->bank; }
    /// The pulses after which a stored reference repeats, and 1 for a live one.
    std::size_t period() const { return live() ? 1 : filter()->period(); }

private:
    std::variant<Filter, Live> kind_;
};

/// The references for one call with a Live reference, in the same memory as its input: the host's
/// or a GPU's. Pulse n of every channel uses row n; or a Compressor takes one row for all pulses.
struct LiveReferences {
    const void* samples = nullptr; ///< `[rows][length]`, in the Live's format.
    std::size_t rows = 0;
};

} // namespace pulsecomp
