#include "convert.h"

#include <gnuradio/pulsecomp/pulse_doppler.h>

namespace py = pybind11;

PYBIND11_MODULE(_doppler, module) {
    using gr::pulsecomp::pulse_doppler;

    py::module_::import("gnuradio.gr");
    py::module_::import("pulsecomp._compress");

    py::class_<pulse_doppler, gr::block, gr::basic_block, pulse_doppler::sptr>(module,
                                                                               "pulse_doppler")
        .def(
            py::init([](const pulsecomp::Filter& reference, std::size_t samples, std::size_t pulses,
                        double sample_rate, double pri, const pulsecomp::DopplerOptions& doppler,
                        const pulsecomp::Options& options) {
                const py::gil_scoped_release released;
                return pulse_doppler::make(reference, samples, pulses, sample_rate, pri, doppler,
                                           options);
            }))
        .def("set_reference", &pulse_doppler::set_reference,
             py::call_guard<py::gil_scoped_release>())
        .def("stats",
             [](const pulse_doppler& block) { return pulsecomp::python::to_dict(block.stats()); });
}
