#include "convert.h"

#include <gnuradio/pulsecomp/echo_simulator.h>
#include <gnuradio/pulsecomp/frame_tap.h>
#include <gnuradio/pulsecomp/pdu_compressor.h>
#include <gnuradio/pulsecomp/pulse_framer.h>
#include <gnuradio/pulsecomp/pulse_source.h>

#include <pulsecomp/options.h>

#include <tuple>

// The Python classes that derive from these hold the defaults and the documentation.
namespace pulsecomp::python {
namespace {

using namespace py::literals;
namespace blocks = gr::pulsecomp;

template <class Block, class Base>
using RadioClass = py::class_<Block, Base, gr::basic_block, std::shared_ptr<Block>>;

template <class T>
void read_option(const py::dict& options, const char* name, T& value) {
    try {
        value = options[name].cast<T>();
    } catch (const py::cast_error&) {
        throw py::type_error(py::str("{} cannot be {!r}").format(name, options[name]));
    }
}

template <class T>
void read_option(const py::dict& options, const char* name, T& value, T parse(std::string_view)) {
    value = parse(std::string(py::str(options[name])));
}

blocks::pulse_framer::sptr make_framer(double sample_rate, double pri,
                                       std::size_t samples_per_pulse, const py::kwargs& given) {
    FramerOptions options;
    read_option(given, "sync", options.sync, parse_sync);
    read_option(given, "on_gap", options.on_gap, parse_on_gap);
    read_option(given, "start_delay", options.start_delay);
    read_option(given, "epoch", options.epoch);
    read_option(given, "max_gap", options.max_gap);
    read_option(given, "tag", options.tag);
    read_option(given, "reference", options.reference);
    read_option(given, "input_format", options.input_format, parse_input_format);
    read_option(given, "channels", options.channels);
    read_option(given, "loopback", options.loopback);
    return blocks::pulse_framer::make(sample_rate, pri, samples_per_pulse, std::move(options));
}

blocks::pulse_source::sptr make_source(const Filter& reference, double sample_rate, double pri,
                                       const py::kwargs& given) {
    SourceOptions options;
    read_option(given, "mode", options.mode, parse_transmit);
    read_option(given, "start_time", options.start_time);
    read_option(given, "epoch", options.epoch);
    read_option(given, "amplitude", options.amplitude);
    read_option(given, "pulses", options.pulses);
    read_option(given, "length_tag", options.length_tag);
    return blocks::pulse_source::make(reference, sample_rate, pri, std::move(options));
}

blocks::echo_simulator::sptr
make_simulator(const Filter& reference, double sample_rate, double pri,
               const std::vector<std::tuple<double, double, std::complex<double>>>& targets,
               const std::vector<std::pair<std::uint64_t, std::uint64_t>>& overflows,
               const py::kwargs& given) {
    Scene scene;
    for (const auto& [range, velocity, amplitude] : targets) {
        scene.targets.push_back({range, velocity, amplitude});
    }
    for (const auto& [item, lost] : overflows) {
        scene.overflows.push_back({item, lost});
    }
    read_option(given, "center_frequency", scene.center_frequency);
    read_option(given, "wave_speed", scene.wave_speed);
    read_option(given, "leakage", scene.leakage);
    read_option(given, "clutter", scene.clutter);
    read_option(given, "noise", scene.noise);
    read_option(given, "delay", scene.delay);
    read_option(given, "start_time", scene.start_time);
    read_option(given, "epoch", scene.epoch);
    read_option(given, "pulses", scene.pulses);
    read_option(given, "timestamps", scene.timestamps);
    read_option(given, "overflow_rate", scene.overflow_rate);
    read_option(given, "overflow_length", scene.overflow_length);
    read_option(given, "channels", scene.channels);
    read_option(given, "seed", scene.seed);
    read_option(given, "threads", scene.threads);
    return blocks::echo_simulator::make(reference, sample_rate, pri, std::move(scene));
}

py::dict framer_stats(const blocks::pulse_framer& block) {
    const FramerStats stats = block.stats();
    return py::dict("samples"_a = stats.samples, "pulses"_a = stats.pulses,
                    "lost_samples"_a = stats.lost_samples, "gaps"_a = stats.gaps,
                    "damaged_pulses"_a = stats.damaged_pulses,
                    "skipped_pulses"_a = stats.skipped_pulses, "breaks"_a = stats.breaks,
                    "sample_rate"_a = stats.sample_rate, "error"_a = stats.error);
}

py::dict simulator_stats(const blocks::echo_simulator& block) {
    const SimulatorStats stats = block.stats();
    return py::dict("samples"_a = stats.samples, "overflows"_a = stats.overflows,
                    "lost_samples"_a = stats.lost_samples);
}

py::dict pdu_stats(const blocks::pdu_compressor& block) {
    py::dict stats = to_dict(block.stats());
    stats["refused"] = block.refused();
    return stats;
}

py::tuple take_frame(blocks::frame_tap& tap) {
    const blocks::frame_tap::Frame frame = tap.take();
    const py::bytes item(reinterpret_cast<const char*>(frame.item.data()), frame.item.size());
    return py::make_tuple(item, frame.tags, frame.items);
}

} // namespace

PYBIND11_MODULE(_radio, module) {
    py::module_::import("gnuradio.gr");
    py::module_::import("pulsecomp._compress");
    const py::call_guard<py::gil_scoped_release> released;

    RadioClass<blocks::pulse_framer, gr::block>(module, "Framer")
        .def(py::init(&make_framer))
        .def("stats", &framer_stats);
    RadioClass<blocks::pulse_source, gr::sync_block>(module, "Source")
        .def(py::init(&make_source))
        .def("set_reference", &blocks::pulse_source::set_reference, released)
        .def("set_start_time", &blocks::pulse_source::set_start_time, released)
        .def("pulses", &blocks::pulse_source::pulses, released);
    RadioClass<blocks::echo_simulator, gr::sync_block>(module, "Simulator")
        .def(py::init(&make_simulator))
        .def("set_reference", &blocks::echo_simulator::set_reference, released)
        .def("stats", &simulator_stats);
    RadioClass<blocks::pdu_compressor, gr::block>(module, "PduCompressor")
        .def(py::init(&blocks::pdu_compressor::make))
        .def("set_reference", &blocks::pdu_compressor::set_reference, released)
        .def("_set_calibration_rate", &blocks::pdu_compressor::set_calibration_rate)
        .def("stats", &pdu_stats);
    RadioClass<blocks::frame_tap, gr::sync_block>(module, "FrameTap")
        .def(py::init(&blocks::frame_tap::make))
        .def("take", &take_frame);
}

} // namespace pulsecomp::python
