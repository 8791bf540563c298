#include "convert.h"

#include <pulsecomp/detection_fields.h>
#include <pulsecomp/doppler.h>

#include <bit>
#include <cstdint>

namespace pulsecomp::python {
namespace {

using Pair = std::pair<std::size_t, std::size_t>;
/// A card and a stream on it, or nothing for host memory.
using Where = std::optional<std::pair<int, std::uintptr_t>>;

Cells cells_from(Pair pair) {
    return {pair.first, pair.second};
}

CudaStream stream_of(const Where::value_type& where) {
    return {where.first, at_address<void>(where.second)};
}

constexpr auto array_fields = target_fields_by(&TargetField::place_in_array);

/// The records of a structured array, end to end. Each field takes one word.
using Records = std::vector<std::uint64_t>;

/// Appends a target's own fields, without those in physical units unless `physical`.
void append_target(Records& records, const TargetDetection& target, bool physical) {
    for (const TargetField& field : array_fields) {
        if (physical || !field.physical) {
            records.push_back(std::bit_cast<std::uint64_t>(target.*field.member));
        }
    }
}

/// The name and NumPy type of each field of a Chain's records if `physical`, or else of a Cfar's.
py::list record_type(bool physical) {
    py::list fields;
    for (const TargetField& field : array_fields) {
        if (physical || !field.physical) {
            fields.append(py::make_tuple(field.name, "f8"));
        }
    }
    if (!physical) {
        fields.append(py::make_tuple("map", "i8"));
        return fields;
    }
    for (const ReportField& field : report_fields) {
        fields.append(py::make_tuple(field.name, "i8"));
    }
    return fields;
}

/// The range of each column, and the Doppler shift and velocity of each row.
py::tuple arrays_of(const MapAxes& axes) {
    const auto along = [&](std::size_t count, double (MapAxes::*value)(double) const) {
        std::vector<double> values(count);
        for (std::size_t bin = 0; bin < count; ++bin) {
            values[bin] = (axes.*value)(static_cast<double>(bin));
        }
        return to_array(values);
    };
    return py::make_tuple(along(axes.bins, &MapAxes::range), along(axes.pulses, &MapAxes::doppler),
                          axes.carrier ? py::object(along(axes.pulses, &MapAxes::velocity))
                                       : py::none());
}

void bind_cfar(py::module_& module) {
    using Correlation = std::vector<std::complex<double>>;
    py::class_<Cfar>(module, "Cfar")
        .def(py::init([](Pair shape, Pair guard, Pair train, double pfa, std::string_view method,
                         double rank, bool group, std::size_t looks, const Correlation& doppler,
                         const Correlation& range, const Options& options) {
            const py::gil_scoped_release released;
            return Cfar(cells_from(shape), cells_from(guard), cells_from(train),
                        {pfa, parse_cfar_method(method), rank, group}, {looks, doppler, range},
                        options);
        }))
        .def("run",
             [](Cfar& cfar, std::uintptr_t power, std::size_t maps, const Where& where) {
                 const auto* const in = at_address<const float>(power);
                 std::vector<Detection> cells;
                 run_and_warn(cfar, [&] {
                     cells = where ? cfar(in, maps, stream_of(*where)) : cfar(in, maps);
                 });
                 Records records;
                 for (const Detection& cell : cells) {
                     append_target(records, {cell}, false);
                     records.push_back(cell.map);
                 }
                 return to_array(records);
             })
        .def("lost_cells", &Cfar::lost_cells)
        .def("stats", [](const Cfar& cfar) { return to_dict(cfar.stats()); });
}

/// `references` is the address of a row for each pulse, or 0 for a stored reference.
py::tuple run_chain(PulseDoppler& chain, std::uintptr_t x, std::size_t pulses, std::uintptr_t maps,
                    std::uintptr_t references, std::uint64_t first_pulse, const Where& where) {
    const auto* const in = at_address<const void>(x);
    auto* const out = at_address<float>(maps);
    const LiveReferences live{at_address<const void>(references), references != 0 ? pulses : 0};
    std::vector<MapReport> reports;
    run_and_warn(chain, [&] {
        reports = where ? chain(in, pulses, out, first_pulse, stream_of(*where), live)
                        : chain(in, pulses, out, first_pulse, live);
    });
    Records records;
    std::size_t dropped = 0;
    std::vector<std::int64_t> lost; // for each interval
    std::string advice;
    for (const MapReport& report : reports) {
        advice = advice.empty() ? report.advice : advice;
        dropped += report.dropped;
        lost.resize(report.interval + 1);
        lost.back() = std::max(lost.back(), static_cast<std::int64_t>(report.lost_pulses));
        for (const TargetDetection& target : report.targets) {
            append_target(records, target, true);
            for (const ReportField& field : report_fields) {
                records.push_back(report.*field.member);
            }
        }
    }
    return py::make_tuple(to_array(records), dropped, lost, advice);
}

void bind_chain(py::module_& module) {
    py::class_<PulseDoppler>(module, "Chain")
        .def(py::init([](const Reference& reference, std::size_t samples, std::size_t pulses,
                         double sample_rate, double pri, const DopplerOptions& doppler,
                         const Options& options) {
            const py::gil_scoped_release released;
            return PulseDoppler(reference, samples, pulses, sample_rate, pri, doppler, options);
        }))
        .def("run", &run_chain)
        .def("lost_pulses", &PulseDoppler::lost_pulses)
        .def("shape",
             [](const PulseDoppler& chain, std::size_t pulses) {
                 return py::make_tuple(chain.maps_per_interval(), chain.intervals(pulses),
                                       chain.axes().pulses, chain.axes().bins);
             })
        .def("axes", [](const PulseDoppler& chain) { return arrays_of(chain.axes()); })
        .def("window",
             [](const PulseDoppler& chain) {
                 return std::pair(Pair(chain.guard().doppler, chain.guard().range),
                                  Pair(chain.train().doppler, chain.train().range));
             })
        .def("stats", [](const PulseDoppler& chain) { return to_dict(chain.stats()); });
}

} // namespace

PYBIND11_MODULE(_detect, module) {
    py::module_::import("pulsecomp._compress");
    module.attr("cell_record") = record_type(false);
    module.attr("target_record") = record_type(true);
    bind_cfar(module);
    bind_chain(module);
    module.def("axes", [](std::size_t pulses, std::size_t bins, double sample_rate, double pri,
                          double t0, std::optional<double> carrier, double wave_speed) {
        const MapAxes axes{pulses, bins, sample_rate, pri, t0, carrier, wave_speed};
        axes.validate();
        return arrays_of(axes);
    });
}

} // namespace pulsecomp::python
