#include "convert.h"
#include "recycled.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/design.h>
#include <pulsecomp/error.h>
#include <pulsecomp/limits.h>
#include <pulsecomp/option_table.h>
#include <pulsecomp/reference_checks.h>
#include <pulsecomp/waveform.h>

#include <cstdint>

namespace pulsecomp::python {
namespace {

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

/// Channels, pulses and samples.
using Dimensions = std::array<std::size_t, 3>;

Shape shape_from(const Dimensions& dimensions, LiveReferences references = {},
                 std::uint64_t first_pulse = 0) {
    return {.samples = dimensions[2],
            .pulses = dimensions[1],
            .channels = dimensions[0],
            .first_pulse = first_pulse,
            .references = references};
}

/// Compresses arrays in host memory, and returns the pulses that were lost.
std::uint64_t run_on_host(Compressor& engine, py::handle x, Dimensions shape, py::handle out,
                          py::handle references, std::size_t rows, std::uint64_t first_pulse) {
    const ArrayView from(x, ArrayView::Access::read);
    const ArrayView to(out, ArrayView::Access::write);
    ArrayView held;
    LiveReferences live;
    if (!references.is_none()) {
        held = ArrayView(references, ArrayView::Access::read);
        live = {held.memory(), rows};
    }
    std::uint64_t lost = 0;
    run_and_warn(engine, [&] {
        const std::uint64_t before = engine.lost_pulses();
        engine(from.memory(), shape_from(shape, live, first_pulse), to.memory());
        lost = engine.lost_pulses() - before;
    });
    return lost;
}

/// The same for arrays on a GPU.
std::uint64_t run_on_card(Compressor& engine, std::uintptr_t x, Dimensions shape,
                          std::uintptr_t out, std::uintptr_t references, std::size_t rows,
                          std::uint64_t first_pulse, int device, std::uintptr_t stream) {
    const std::uint64_t before = engine.lost_pulses();
    engine(at_address<const void>(x),
           shape_from(shape, {at_address<const void>(references), rows}, first_pulse),
           at_address<void>(out), {device, at_address<void>(stream)});
    return engine.lost_pulses() - before;
}

/// The Python layer checks each array's type, layout and size before it calls these.
void bind_compressor(py::module_& module) {
    using Unlocked = py::call_guard<py::gil_scoped_release>;
    py::class_<Compressor>(module, "Engine")
        .def(py::init<const Reference&, Options>(), Unlocked())
        .def("bins", [](const Compressor& engine,
                        Dimensions shape) { return engine.bins(shape_from(shape)); })
        .def("run", &run_on_host)
        .def("enqueue", &run_on_card, Unlocked())
        .def("stats", [](const Compressor& engine) { return to_dict(engine.stats()); });
}

} // namespace

PYBIND11_MODULE(_compress, module) {
    py::register_exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError);
    module.attr("max_filter_samples") = max_filter_samples;
    module.attr("max_reference_length") = max_reference_length;
    module.def("check_size", &check_size);
    module.def("check_filter", [](const Filter& filter) {
        filter.validate();
        check_bank_axes(filter);
    });
    module.def("expanded", &expanded);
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
