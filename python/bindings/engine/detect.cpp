#include "convert.h"

#include <pulsecomp/doppler.h>

#include <cstdint>

namespace pulsecomp::python {
namespace {

using Pair = std::pair<std::size_t, std::size_t>;
/// A card and a stream on it, or nothing for host memory.
using Where = std::optional<std::pair<int, std::uintptr_t>>;

template <class T>
T* at_address(std::uintptr_t address) {
    return reinterpret_cast<T*>(address); // NOLINT(performance-no-int-to-ptr)
}

Cells cells_from(Pair pair) {
    return {pair.first, pair.second};
}

/// Runs `engine` on host or GPU memory, without the GIL.
template <class Engine, class... Arguments>
auto run_at(const Where& where, Engine& engine, Arguments... arguments) {
    const py::gil_scoped_release released;
    return where ? engine(arguments..., CudaStream{where->first, at_address<void>(where->second)})
                 : engine(arguments...);
}

/// Python views these as structured arrays; detection.py has the fields.
struct CellRecord {
    double doppler_bin, range_bin, snr_db, power;
    std::int64_t map;
};
struct TargetRecord {
    double doppler_bin, range_bin, snr_db, power, range, doppler, velocity;
    std::int64_t interval, channel, lost_pulses;
};

template <class Record>
py::object bytes_of(const std::vector<Record>& records) {
    return to_array(reinterpret_cast<const std::uint8_t*>(records.data()),
                    records.size() * sizeof(Record));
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
                 std::vector<CellRecord> records;
                 for (const Detection& d :
                      run_at(where, cfar, at_address<const float>(power), maps)) {
                     records.push_back({d.doppler_bin, d.range_bin, d.snr_db, d.power,
                                        static_cast<std::int64_t>(d.map)});
                 }
                 return bytes_of(records);
             })
        .def("lost_cells", &Cfar::lost_cells)
        .def("faults", &Cfar::faults)
        .def("stats", [](const Cfar& cfar) { return to_dict(cfar.stats()); });
}

py::tuple run_chain(PulseDoppler& chain, std::uintptr_t x, std::size_t pulses, std::uintptr_t maps,
                    std::uint64_t first_pulse, const Where& where) {
    std::vector<TargetRecord> records;
    std::size_t dropped = 0;
    std::vector<std::int64_t> lost; // for each interval
    for (const MapReport& report : run_at(where, chain, at_address<const void>(x), pulses,
                                          at_address<float>(maps), first_pulse)) {
        dropped += report.dropped;
        lost.resize(report.interval + 1);
        lost.back() = std::max(lost.back(), static_cast<std::int64_t>(report.lost_pulses));
        for (const TargetDetection& t : report.targets) {
            records.push_back({t.doppler_bin, t.range_bin, t.snr_db, t.power, t.range, t.doppler,
                               t.velocity, static_cast<std::int64_t>(report.interval),
                               static_cast<std::int64_t>(report.channel),
                               static_cast<std::int64_t>(report.lost_pulses)});
        }
    }
    return py::make_tuple(bytes_of(records), dropped, lost);
}

void bind_chain(py::module_& module) {
    py::class_<PulseDoppler>(module, "Chain")
        .def(py::init([](const Filter& reference, std::size_t samples, std::size_t pulses,
                         double sample_rate, double pri, const DopplerOptions& doppler,
                         const Options& options) {
            const py::gil_scoped_release released;
            return PulseDoppler(reference, samples, pulses, sample_rate, pri, doppler, options);
        }))
        .def("run", &run_chain)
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
        .def("faults", &PulseDoppler::faults)
        .def("stats", [](const PulseDoppler& chain) { return to_dict(chain.stats()); });
}

} // namespace

PYBIND11_MODULE(_detect, module) {
    py::module_::import("pulsecomp._compress");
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
