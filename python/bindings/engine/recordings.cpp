#include "convert.h"

#include <pulsecomp/limits.h>
#include <pulsecomp/recording.h>
#include <pulsecomp/transpose.h>

#include <pybind11/stl/filesystem.h>

#include <system_error>

namespace pulsecomp::python {
namespace {

using namespace py::literals;

/// Fills a dense `[channels][count]` array of float32 or complex64, and returns the samples read.
std::size_t read_channels(RecordingReader& reader, py::handle array) {
    const ArrayView out(array, ArrayView::Access::write);
    const std::size_t channels = reader.info().channels;
    const std::size_t item = reader.info().datatype.starts_with('c') ? 8 : 4;
    if (out.ndim() != 2 || static_cast<std::size_t>(out.shape(0)) != channels ||
        static_cast<std::size_t>(out.itemsize()) != item) {
        throw py::value_error("the array does not suit the recording");
    }
    const auto count = static_cast<std::size_t>(out.shape(1));
    auto* const rows = static_cast<float*>(out.memory());

    const py::gil_scoped_release released;
    if (channels == 1) {
        return reader.read_floats(rows, count);
    }
    const std::size_t floats = item / sizeof(float);
    const std::size_t piece = 32768 / channels;
    std::vector<float> interleaved(piece * channels * floats);
    std::size_t done = 0;
    for (std::size_t got = piece; got == piece; done += got) {
        got = reader.read_floats(interleaved.data(), std::min(piece, count - done));
        io::transpose(interleaved.data(), got, channels, item, rows + done * floats, count);
    }
    return done;
}

/// A message may quote bytes of a file, or a file name, that are not UTF-8.
py::str lenient_text(const std::string& text) {
    return py::bytes(text).attr("decode")("utf-8", "replace");
}

py::dict describe_recording(const RecordingReader& reader) {
    const RecordingInfo& info = reader.info();
    py::list captures;
    for (const Capture& capture : info.captures) {
        const auto time =
            capture.time ? std::optional(std::pair(capture.time->seconds, capture.time->fraction))
                         : std::nullopt;
        captures.append(py::make_tuple(capture.start, capture.lost, time, capture.frequency));
    }
    return py::dict("datatype"_a = info.datatype, "sample_rate"_a = info.sample_rate,
                    "channels"_a = info.channels, "length"_a = info.samples,
                    "samples_per_pulse"_a = info.samples_per_pulse, "shape"_a = info.shape,
                    "captures"_a = captures, "metadata"_a = py::bytes(info.metadata));
}

void translate_recording_errors(std::exception_ptr thrown) {
    try {
        std::rethrow_exception(std::move(thrown));
    } catch (const RecordingError& error) {
        PyErr_SetObject(py::module_::import("pulsecomp._recordings").attr("RecordingError").ptr(),
                        lenient_text(error.what()).ptr());
    } catch (const std::system_error& error) {
        // OSError picks its subclass, such as FileNotFoundError, from the number.
        PyErr_SetObject(PyExc_OSError,
                        py::make_tuple(error.code().value(), lenient_text(error.what())).ptr());
    }
}

} // namespace
} // namespace pulsecomp::python

PYBIND11_MODULE(_recordings, module) {
    using namespace pulsecomp;
    using namespace pulsecomp::python;
    using Unlocked = py::call_guard<py::gil_scoped_release>;

    py::module_::import("pulsecomp._compress");
    const py::exception<RecordingError> error(module, "RecordingError", PyExc_ValueError);
    error.doc() = "A file's content is not what its format requires.";
    py::register_exception_translator(translate_recording_errors);

    py::class_<RecordingReader>(module, "Reader")
        .def(py::init([](const std::filesystem::path& path, const std::string& format,
                         std::optional<double> sample_rate, std::optional<std::size_t> channels,
                         bool verify, bool override_rate) {
            const py::gil_scoped_release released;
            return RecordingReader(path, {format, sample_rate, channels, verify, override_rate});
        }))
        .def("info", &describe_recording)
        .def("read_into", &read_channels)
        .def("skip", &RecordingReader::skip, Unlocked())
        .def("find_pulses",
             [](RecordingReader& reader, std::size_t samples, bool by_clock,
                std::optional<double> epoch) {
                 reader.find_pulses(samples, {.by_clock = by_clock, .epoch = epoch});
             })
        .def("align_pulses", &RecordingReader::align_pulses)
        .def("warnings", [](const RecordingReader& reader) {
            py::list warnings;
            for (const std::string& warning : reader.warnings()) {
                warnings.append(lenient_text(warning));
            }
            return warnings;
        });
    module.def("read_reference", &read_reference, Unlocked());
    module.def("check_host_memory", &check_host_memory);
}
