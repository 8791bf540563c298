#include "convert.h"
#include "recycled.h"

#include "waveform/bank_axes.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/error.h>
#include <pulsecomp/limits.h>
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

Options options_from(const py::object& window, std::string_view normalize,
                     std::string_view input_format, std::string_view output,
                     std::optional<std::pair<std::size_t, std::size_t>> gate, std::size_t presum,
                     const std::vector<std::pair<double, std::complex<double>>>& calibration,
                     std::string_view device, std::string_view method, std::size_t threads,
                     bool resident, std::string_view on_fault, double deadline, double max_latency,
                     std::size_t channels) {
    Options options;
    options.window = window_from(window);
    options.normalize = parse_normalize(normalize);
    options.input_format = parse_input_format(input_format);
    options.output = parse_output(output);
    if (gate) {
        options.gate = Gate{gate->first, gate->second};
    }
    options.presum = presum;
    for (const auto& [delay, gain] : calibration) {
        options.calibration.push_back({delay, gain});
    }
    options.device = Device::parse(device);
    options.method = parse_method(method);
    options.threads = threads;
    options.resident = resident;
    options.on_fault = parse_on_fault(on_fault);
    options.deadline = deadline;
    options.max_latency = max_latency;
    options.channels = channels;
    options.validate();
    return options;
}

void bind_options(py::module_& module) {
    const Options defaults;
    py::class_<Options>(module, "Options")
        .def(py::init(&options_from), py::kw_only(), "window"_a = "none", "normalize"_a = "peak",
             "input_format"_a = "cf32", "output"_a = "complex", "gate"_a = py::none(),
             "presum"_a = defaults.presum, "calibration"_a = py::list(), "device"_a = "auto",
             "method"_a = "auto", "threads"_a = defaults.threads, "resident"_a = defaults.resident,
             "on_fault"_a = "cpu", "deadline"_a = defaults.deadline,
             "max_latency"_a = defaults.max_latency, "channels"_a = defaults.channels);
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
                 const py::gil_scoped_release released;
                 engine(from.memory(), shape_from(shape), to.memory());
                 return engine.faults();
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
