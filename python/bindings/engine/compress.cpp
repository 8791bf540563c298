#include "convert.h"
#include "recycled.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/error.h>
#include <pulsecomp/limits.h>
#include <pulsecomp/option_table.h>
#include <pulsecomp/reference_checks.h>
#include <pulsecomp/waveform.h>

#include <cmath>
#include <cstdint>

namespace pulsecomp::python {
namespace {

using namespace py::literals;

Filter filter_from(const DenseArray<Sample>& taps, double lead,
                   const std::optional<DenseArray<Sample>>& waveform, bool per_pulse) {
    const py::ssize_t bank_axes = taps.ndim() - (per_pulse ? 2 : 1);
    if (bank_axes != 0 && bank_axes != 1) {
        throw py::value_error(per_pulse
                                  ? "a reference for each pulse must have 2 axes, or 3 for a bank"
                                  : "reference must have 1 axis, or 2 for a bank");
    }
    if (taps.size() > 0) { // A recording in a reference's place may be too large to copy.
        check_size("the reference's size", taps.size(), max_filter_samples);
    }
    Filter filter(to_vector(taps));
    filter.cycle = per_pulse ? taps.shape(0) : 1;
    const bool column = taps.shape(taps.ndim() - 1) == 1;
    filter.bank = bank_axes == 1 && !column ? taps.shape(taps.ndim() - 2) : 1;
    if (!(lead >= 0 && lead < 1e18 && lead == std::floor(lead))) {
        throw py::value_error("lead must be a whole number, zero or more");
    }
    filter.lead = static_cast<std::size_t>(lead);
    if (waveform) {
        filter.waveform = to_vector(*waveform);
    }
    filter.validate();
    check_bank_axes(filter);
    return filter;
}

/// A read-only array of the filter's rows, without the axes of length 1 before the last.
py::object rows_of(const Filter& filter, const std::vector<Sample>& values) {
    std::vector<std::size_t> shape;
    for (const std::size_t axis : {filter.cycle, filter.bank}) {
        if (axis > 1) {
            shape.push_back(axis);
        }
    }
    shape.push_back(values.size() / (filter.cycle * filter.bank));
    py::object rows = to_array(values).attr("reshape")(shape);
    rows.attr("setflags")("write"_a = false);
    return rows;
}

py::object waveform_of(const Filter& filter) {
    return filter.waveform.empty() ? py::object(py::none()) : rows_of(filter, filter.waveform);
}

void bind_filter(py::module_& module) {
    py::class_<Filter>(module, "Filter", R"(A reference with more to it than its samples.

`taps` has 1 axis, or 2 for a bank; a column is one reference. With `per_pulse`, a first
axis holds references that take turns from pulse to pulse. `lead` taps come before the echo's
first sample. `waveform` is the transmitted pulse, where that differs from the taps.)")
        .def(py::init(&filter_from), "taps"_a, "lead"_a = 0, "waveform"_a = py::none(),
             "per_pulse"_a = false)
        .def_property_readonly("taps", [](const Filter& f) { return rows_of(f, f.taps); })
        .def_property_readonly("waveform", &waveform_of)
        .def_property_readonly("length", &Filter::length)
        .def_readonly("lead", &Filter::lead)
        .def_readonly("bank", &Filter::bank)
        .def_readonly("cycle", &Filter::cycle)
        .def("__reduce__",
             [](const Filter& f) {
                 return py::make_tuple(
                     py::type::of<Filter>(),
                     py::make_tuple(rows_of(f, f.taps), f.lead, waveform_of(f), f.cycle > 1));
             })
        .def("__repr__", [](const Filter& f) {
            return py::str("Filter(length={}, lead={}, bank={}, cycle={})")
                .format(f.length(), f.lead, f.bank, f.cycle);
        });
}

Window window_from(const py::object& window) {
    if (py::isinstance<py::str>(window)) {
        return Window::parse(window.cast<std::string>());
    }
    return {Window::Kind::custom, to_vector(window.cast<DenseArray<double>>())};
}

/// `value` has passed the checks of _options.py for its kind.
OptionValue option_value(OptionKind kind, py::handle value) {
    switch (kind) {
    case OptionKind::name: return value.cast<std::string>();
    case OptionKind::window:
        return py::isinstance<py::str>(value)
                   ? OptionValue(value.cast<std::string>())
                   : OptionValue(to_vector(value.cast<DenseArray<double>>()));
    case OptionKind::flag: return value.cast<bool>();
    case OptionKind::count:
    case OptionKind::positive_count: return value.cast<std::size_t>();
    case OptionKind::gate:
    case OptionKind::cells: return value.cast<CountPair>();
    case OptionKind::calibration: {
        std::vector<ChannelResponse> responses;
        for (const py::handle channel : value) {
            const auto [delay, gain] = channel.cast<std::pair<double, std::complex<double>>>();
            responses.push_back({delay, gain});
        }
        return responses;
    }
    default: return value.cast<double>();
    }
}

/// What a set of keyword arguments comes to.
struct Settings {
    Options options;
    DopplerOptions doppler;
};

Settings settings_from(const py::dict& checked) {
    Settings settings;
    for (const OptionRow& row : option_table(settings.options, settings.doppler)) {
        if (checked.contains(row.keyword)) {
            row.storage.set(option_value(row.storage.kind, checked[row.keyword]));
        }
    }
    settings.options.validate();
    return settings;
}

/// Each option's keyword, with the names of its group and its kind.
py::dict describe_options() {
    // These are in the order of their enumerations.
    constexpr std::array groups{"device", "compression", "channels", "stream", "maps", "detection"};
    constexpr std::array kinds{"name",           "window", "flag",    "count",
                               "positive_count", "number", "seconds", "hertz",
                               "speed",          "gate",   "cells",   "calibration"};
    Settings unused;
    py::dict table;
    for (const OptionRow& row : option_table(unused.options, unused.doppler)) {
        table[row.keyword] = py::make_tuple(groups.at(static_cast<std::size_t>(row.group)),
                                            kinds.at(static_cast<std::size_t>(row.storage.kind)));
    }
    return table;
}

void bind_options(py::module_& module) {
    const py::class_<Options> options(module, "Options");
    const py::class_<DopplerOptions> doppler(module, "DopplerOptions");
    py::class_<Settings>(module, "Settings")
        .def(py::init(&settings_from))
        .def_readonly("options", &Settings::options)
        .def_readonly("doppler", &Settings::doppler);
    module.attr("option_table") = describe_options();
}

using Dimensions = std::array<std::size_t, 3>;

Shape shape_from(const Dimensions& dimensions) {
    return {dimensions[2], dimensions[1], dimensions[0]};
}

/// The Python layer checks each array's type, layout and size before it calls these.
void bind_compressor(py::module_& module) {
    py::class_<Compressor>(module, "Engine")
        .def(py::init<const Filter&, Options>(), py::call_guard<py::gil_scoped_release>())
        .def("bins", [](const Compressor& engine,
                        Dimensions shape) { return engine.bins(shape_from(shape)); })
        .def("run",
             [](Compressor& engine, py::handle x, Dimensions shape, py::handle out) {
                 const ArrayView from(x, ArrayView::Access::read);
                 const ArrayView to(out, ArrayView::Access::write);
                 run_and_warn(engine,
                              [&] { engine(from.memory(), shape_from(shape), to.memory()); });
             })
        .def(
            "enqueue",
            [](Compressor& engine, std::uintptr_t x, Dimensions shape, std::uintptr_t out,
               int device, std::uintptr_t stream) {
                // NOLINTBEGIN(performance-no-int-to-ptr): array libraries give addresses as ints
                engine(reinterpret_cast<const void*>(x), shape_from(shape),
                       reinterpret_cast<void*>(out), {device, reinterpret_cast<void*>(stream)});
                // NOLINTEND(performance-no-int-to-ptr)
            },
            py::call_guard<py::gil_scoped_release>())
        .def("stats", [](const Compressor& engine) { return to_dict(engine.stats()); });
}

} // namespace

PYBIND11_MODULE(_compress, module) {
    py::register_exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError);
    module.attr("max_filter_samples") = max_filter_samples;
    bind_filter(module);
    bind_options(module);
    bind_compressor(module);
    py::class_<RecycledPages>(module, "RecycledPages", py::buffer_protocol())
        .def(py::init<std::size_t>())
        .def_buffer([](RecycledPages& pages) {
            return py::buffer_info(pages.data(), static_cast<py::ssize_t>(pages.size()));
        });
    module.def("lfm", [](double bandwidth, double duration, double sample_rate, double center) {
        return to_array(lfm(bandwidth, duration, sample_rate, center));
    });
    module.def("barker", [](std::size_t length, std::size_t samples_per_chip) {
        return to_array(barker(length, samples_per_chip));
    });
    module.def("doppler_bank", [](const DenseArray<Sample>& reference,
                                  const DenseArray<double>& frequencies, double sample_rate) {
        return to_array(
            doppler_bank(to_vector(reference), to_vector(frequencies), sample_rate).taps);
    });
    module.def("window", [](const py::object& window, std::size_t length) {
        return to_array(window_from(window).weights(length));
    });
}

} // namespace pulsecomp::python
