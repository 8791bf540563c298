#include "convert.h"

#include <gnuradio/pulsecomp/matched_filter.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>

namespace py = pybind11;

PYBIND11_MODULE(_compression, module) {
    using gr::pulsecomp::computing_block;
    using gr::pulsecomp::matched_filter;
    using gr::pulsecomp::pulse_compressor;
    using pulsecomp::Options;
    using pulsecomp::Reference;

    py::module_::import("gnuradio.gr");
    py::module_::import("pulsecomp._compress");

    py::class_<computing_block, gr::block, gr::basic_block, std::shared_ptr<computing_block>>(
        module, "computing_block")
        .def("set_reference", &computing_block::set_reference,
             py::call_guard<py::gil_scoped_release>())
        .def("_set_calibration_rate", &computing_block::set_calibration_rate)
        .def("follows_transmitter", &computing_block::follows_transmitter)
        .def("stats", [](const computing_block& block) {
            return pulsecomp::python::to_dict(block.stats());
        });

    py::class_<matched_filter, computing_block, matched_filter::sptr>(module, "matched_filter",
                                                                      py::multiple_inheritance())
        .def(py::init([](const Reference& reference, const Options& options) {
            const py::gil_scoped_release released;
            return matched_filter::make(reference, options);
        }));

    py::class_<pulse_compressor, computing_block, pulse_compressor::sptr>(
        module, "pulse_compressor", py::multiple_inheritance())
        .def(py::init([](const Reference& reference, std::size_t samples, const Options& options) {
            const py::gil_scoped_release released;
            return pulse_compressor::make(reference, samples, options);
        }));
}
