#include <gnuradio/pulsecomp/recording_sink.h>
#include <gnuradio/pulsecomp/recording_source.h>

#include <pulsecomp/options.h>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

PYBIND11_MODULE(_replay, module) {
    namespace py = pybind11;
    using namespace py::literals;
    using gr::pulsecomp::recording_sink;
    using gr::pulsecomp::recording_source;

    py::module_::import("gnuradio.gr");
    py::module_::import("pulsecomp._recordings"); // It translates the reader's errors.

    py::class_<recording_source, gr::sync_block, gr::basic_block, recording_source::sptr>(
        module, "RecordingSource")
        .def(py::init([](const std::filesystem::path& path, const std::string& format,
                         std::optional<double> sample_rate, std::optional<std::size_t> channels,
                         bool verify, bool override_rate, bool repeat,
                         const std::string& sample_type,
                         std::optional<std::size_t> samples_per_pulse) {
            const py::gil_scoped_release released;
            return recording_source::make(path,
                                          {{format, sample_rate, channels, verify, override_rate},
                                           repeat,
                                           pulsecomp::parse_input_format(sample_type),
                                           samples_per_pulse});
        }))
        .def("sample_rate", [](const recording_source& block) { return block.info().sample_rate; })
        .def("channels", [](const recording_source& block) { return block.info().channels; })
        .def("length", [](const recording_source& block) { return block.info().samples; })
        .def("stats", [](const recording_source& block) {
            const gr::pulsecomp::ReplayStats stats = block.stats();
            return py::dict("samples"_a = stats.samples, "lost_samples"_a = stats.lost_samples,
                            "warnings"_a = stats.warnings, "error"_a = stats.error);
        });

    py::class_<recording_sink, gr::block, gr::basic_block, recording_sink::sptr>(module,
                                                                                 "RecordingSink")
        .def(py::init(
            [](const std::filesystem::path& path, std::optional<std::size_t> samples_per_pulse,
               const std::string& sample_type, std::size_t channels,
               std::optional<double> sample_rate, std::optional<double> carrier, bool overwrite) {
                return recording_sink::make(path, samples_per_pulse,
                                            {pulsecomp::parse_input_format(sample_type), channels,
                                             sample_rate, carrier, overwrite});
            }))
        .def("stats", [](const recording_sink& block) {
            const gr::pulsecomp::RecordStats stats = block.stats();
            return py::dict("samples"_a = stats.samples, "lost_samples"_a = stats.lost_samples,
                            "captures"_a = stats.captures, "error"_a = stats.error);
        });
}
