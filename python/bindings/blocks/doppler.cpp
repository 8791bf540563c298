#include "convert.h"

#include <gnuradio/pulsecomp/pulse_doppler.h>

namespace py = pybind11;

PYBIND11_MODULE(_doppler, module) {
    using gr::pulsecomp::pulse_doppler;

    py::module_::import("gnuradio.gr");
    py::module_::import("pulsecomp._compress");
    py::module_::import("gnuradio.pulsecomp._compression"); // It registers the base class.

    py::class_<pulse_doppler, gr::pulsecomp::computing_block, pulse_doppler::sptr>(
        module, "pulse_doppler", py::multiple_inheritance())
        .def(py::init([](const pulsecomp::Reference& reference, std::size_t samples,
                         std::size_t pulses, double sample_rate, double pri,
                         const pulsecomp::DopplerOptions& doppler,
                         const pulsecomp::Options& options) {
            const py::gil_scoped_release released;
            return pulse_doppler::make(reference, samples, pulses, sample_rate, pri, doppler,
                                       options);
        }));
}
