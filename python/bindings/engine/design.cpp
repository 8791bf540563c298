#include "convert.h"

#include <pulsecomp/analysis.h>
#include <pulsecomp/analytic.h>
#include <pulsecomp/calibration.h>
#include <pulsecomp/codes.h>
#include <pulsecomp/design.h>
#include <pulsecomp/limits.h>

#include <algorithm>

namespace pulsecomp::python {
namespace {

using Responses = std::vector<std::pair<double, std::complex<double>>>;
using Unlocked = py::call_guard<py::gil_scoped_release>;

Calibration calibration_from(const Responses& responses, std::optional<double> sample_rate) {
    Calibration calibration{sample_rate, {}};
    for (const auto& [delay, gain] : responses) {
        calibration.channels.push_back({delay, gain});
    }
    return calibration;
}

// A window arrives inside Options, which already reads its names and arrays.
void bind_codes(py::module_& module) {
    for (const auto& [name, make] : {std::pair("frank", &frank),
                                     {"p1", &p1},
                                     {"p2", &p2},
                                     {"p3", &p3},
                                     {"p4", &p4},
                                     {"m_sequence", &m_sequence}}) {
        module.def(name, [make = make](std::size_t length, std::size_t samples_per_chip) {
            return to_array(make(length, samples_per_chip));
        });
    }
    module.def("zadoff_chu", [](std::size_t length, std::size_t root, std::size_t per_chip) {
        return to_array(zadoff_chu(length, root, per_chip));
    });
    module.def("nlfm", [](double bandwidth, double duration, double rate, const Options& shape) {
        return to_array(nlfm(bandwidth, duration, rate, shape.window));
    });
    module.def("golay", &golay);
    module.def("cycle", [](const py::iterable& arrays) {
        std::vector<std::vector<Sample>> references;
        std::size_t length = 1;
        for (const py::handle array : arrays) {
            references.push_back(to_vector(array.cast<DenseArray<Sample>>()));
            length = std::max(length, references.back().size());
            check_size("the number of references", references.size(), max_filter_samples / length);
        }
        return cycle(references);
    });
    module.def("phase_cycle",
               [](const DenseArray<Sample>& pulse, const DenseArray<double>& phases) {
                   return phase_cycle(to_vector(pulse), to_vector(phases));
               });
}

void bind_filter_design(py::module_& module) {
    module.def("transmitted", &transmitted);
    module.def("analytic", &analytic, Unlocked());
    module.def("tapered", [](const Filter& filter, const Options& options) {
        return tapered(filter, options.window);
    });
    module.def(
        "spectral_weighting",
        [](const Filter& filter, const Options& options, double band, double rate, double center) {
            return spectral_weighting(filter, options.window, band, rate, center);
        },
        Unlocked());
    module.def(
        "mismatched_filter",
        [](const Filter& filter, std::optional<std::size_t> length,
           std::optional<std::size_t> mainlobe, double regularization) {
            return mismatched_filter(filter, {length, mainlobe, regularization});
        },
        Unlocked());
    module.def(
        "measure",
        [](const Filter& filter, std::optional<bool> interpolate) {
            const Quality quality = measure(filter, interpolate);
            return std::tuple(quality.resolution, quality.peak_sidelobe_db,
                              quality.integrated_sidelobe_db, quality.snr_loss_db);
        },
        Unlocked());
    module.def("ambiguity",
               [](const Filter& filter, double doppler, double rate, std::optional<double> pri) {
                   const Response row = [&] {
                       const py::gil_scoped_release unlocked;
                       return ambiguity(filter, doppler, rate, pri);
                   }();
                   return std::pair(row.first_lag, to_array(row.magnitude));
               });
}

void bind_calibration(py::module_& module) {
    module.def("calibrate", [](const DenseArray<Sample>& x, const Filter& reference,
                               double path_delay, py::list warnings) {
        std::vector<Calibrator> channels(x.shape(0), Calibrator(reference, path_delay));
        if (x.size() > 0) {
            const py::gil_scoped_release unlocked;
            for (py::ssize_t channel = 0; channel < x.shape(0); ++channel) {
                for (py::ssize_t pulse = 0; pulse < x.shape(1); ++pulse) {
                    const py::ssize_t row = channel * x.shape(1) + pulse;
                    channels[channel].add(x.data() + row * x.shape(2), x.shape(2));
                }
            }
        }
        Responses responses;
        for (const auto& measured :
             results(channels, [&](std::string_view text) { warnings.append(text); })) {
            responses.emplace_back(measured.response.delay, measured.response.gain);
        }
        return responses;
    });
    module.def("check_calibration", [](const Responses& responses, std::optional<double> measured,
                                       std::optional<double> used) {
        calibration_from(responses, measured).validate(used);
    });
    module.def("read_calibration", [](const std::string& path, std::optional<double> rate,
                                      const std::string& radio, std::optional<double> clock) {
        const Calibration calibration = read_calibration(path, {rate, radio, clock});
        Responses responses;
        for (const auto& [delay, gain] : calibration.channels) {
            responses.emplace_back(delay, gain);
        }
        return std::pair(responses, calibration.sample_rate);
    });
    module.def("write_calibration",
               [](const std::string& path, const Responses& responses, std::optional<double> rate) {
                   write_calibration(path, calibration_from(responses, rate), {.force = true});
               });
}

} // namespace

PYBIND11_MODULE(_design, module) {
    py::module_::import("pulsecomp._compress");
    py::module_::import("pulsecomp._recordings"); // turns std::system_error into OSError
    bind_codes(module);
    bind_filter_design(module);
    bind_calibration(module);
}

} // namespace pulsecomp::python
