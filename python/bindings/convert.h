#pragma once

#include <pulsecomp/options.h>
#include <pulsecomp/reference.h>
#include <pulsecomp/stats.h>

#include <pybind11/complex.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

// Before 2.12, pybind11/numpy.h misreads NumPy 2's types without an error. Arrays cross by Python's
// buffer protocol instead, so that one build suits every NumPy. This keeps that header out.
#pragma GCC poison array_t

/// Conversions that the extension modules share. Options and DopplerOptions are registered by
/// pulsecomp._compress, which a module that passes them must import first. Filter and Reference are
/// copied to and from the Python classes Filter and Live.
namespace pulsecomp::python {

namespace py = pybind11;

/// The memory of an array that is in C order. Make and destroy it with the GIL held.
class ArrayView {
public:
    enum class Access { read, write };

    ArrayView() = default;
    /// Throws if `array` is in another order, or does not allow this access.
    ArrayView(py::handle array, Access access) : view_(new Py_buffer{}) {
        const int flags = PyBUF_C_CONTIGUOUS | (access == Access::write ? PyBUF_WRITABLE : 0);
        if (PyObject_GetBuffer(array.ptr(), view_.get(), flags) != 0) {
            throw py::error_already_set();
        }
    }

    void* memory() const { return view_->buf; }
    py::ssize_t itemsize() const { return view_->itemsize; }
    py::ssize_t size() const { return view_->len / view_->itemsize; }
    py::ssize_t ndim() const { return view_->ndim; }
    py::ssize_t shape(py::ssize_t axis) const { return view_->shape[axis]; }

private:
    struct Release {
        void operator()(Py_buffer* view) const {
            PyBuffer_Release(view);
            delete view;
        }
    };

    std::unique_ptr<Py_buffer, Release> view_;
};

/// An argument that takes any array or sequence of numbers, converted to T where it must be.
template <class T>
struct DenseArray : ArrayView {
    using ArrayView::ArrayView;

    const T* data() const { return static_cast<const T*>(memory()); }
};

/// NumPy's name for T, such as "c8".
template <class T>
std::string numpy_type() {
    constexpr bool complex =
        std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;
    static_assert(complex || std::is_arithmetic_v<T>);
    const char* kind = complex                       ? "c"
                       : std::is_floating_point_v<T> ? "f"
                       : std::is_signed_v<T>         ? "i"
                                                     : "u";
    return kind + std::to_string(sizeof(T));
}

/// Array libraries give addresses as integers.
template <class T>
T* at_address(std::uintptr_t address) {
    return reinterpret_cast<T*>(address); // NOLINT(performance-no-int-to-ptr)
}

template <class T>
std::vector<T> to_vector(const DenseArray<T>& array) {
    return {array.data(), array.data() + array.size()};
}

/// A NumPy array with one axis, which holds a copy of `values`.
template <class T>
py::object to_array(const T* values, std::size_t count) {
    static py::handle empty; // The GIL guards it. An initialiser's lock could deadlock with that.
    if (!empty) {
        empty = py::object(py::module_::import("numpy").attr("empty")).release();
    }
    py::object array = empty(count, numpy_type<T>());
    const ArrayView view(array, ArrayView::Access::write);
    std::copy_n(values, count, static_cast<T*>(view.memory()));
    return array;
}

template <class T>
py::object to_array(const std::vector<T>& values) {
    return to_array(values.data(), values.size());
}

inline py::dict to_dict(const Stats& stats) {
    using namespace py::literals;
    return py::dict("device"_a = stats.device, "device_name"_a = stats.device_name,
                    "method"_a = stats.method, "note"_a = stats.note, "samples"_a = stats.samples,
                    "batches"_a = stats.batches, "lost_pulses"_a = stats.lost_pulses,
                    "faults"_a = stats.faults, "last_fault"_a = stats.last_fault,
                    "error"_a = stats.error, "latency_p50"_a = stats.latency_p50,
                    "latency_p99"_a = stats.latency_p99, "latency_max"_a = stats.latency_max,
                    "host_bytes"_a = stats.host_bytes, "device_bytes"_a = stats.device_bytes);
}

/// Does `work` on `engine` without the GIL. If the CPU had to stand in for a failed GPU, it gives a
/// GpuFaultWarning, which points at the program's own call.
template <class Engine, class Work>
void run_and_warn(const Engine& engine, Work work) {
    std::string fault;
    {
        const py::gil_scoped_release released;
        const std::uint64_t faults_before = engine.faults();
        work();
        if (engine.faults() == faults_before) {
            return;
        }
        fault = engine.stats().last_fault;
    }
    const py::module_ warnings = py::module_::import("pulsecomp._warnings");
    warnings.attr("warn")("the GPU failed, so the CPU did the work. " + fault,
                          warnings.attr("GpuFaultWarning"));
}

} // namespace pulsecomp::python

template <class T>
struct pybind11::detail::type_caster<pulsecomp::python::DenseArray<T>> {
    using Array = pulsecomp::python::DenseArray<T>;
    PYBIND11_TYPE_CASTER(Array, const_name("numpy.typing.ArrayLike"));

    bool load(handle source, bool /*convert*/) {
        const object dense = module_::import("pulsecomp._arrays").attr("dense_on_host");
        value = Array(dense(source, pulsecomp::python::numpy_type<T>()), Array::Access::read);
        return true;
    }
};

/// The fields cross in the order of FilterFields, in _filter.py.
template <>
struct pybind11::detail::type_caster<pulsecomp::Filter> {
    PYBIND11_TYPE_CASTER(pulsecomp::Filter, const_name("pulsecomp.Filter"));

    bool load(handle source, bool /*convert*/) {
        if (!isinstance(source, module_::import("pulsecomp._filter").attr("Filter"))) {
            return false;
        }
        const tuple fields = source.attr("_fields")();
        const auto samples = [&](std::size_t field) {
            using Samples = pulsecomp::python::DenseArray<pulsecomp::Sample>;
            return to_vector(Samples(object(fields[field]), Samples::Access::read));
        };
        value.taps = samples(0);
        value.bank = fields[1].cast<std::size_t>();
        value.cycle = fields[2].cast<std::size_t>();
        value.lead = fields[3].cast<std::size_t>();
        value.waveform = samples(4);
        value.phases = samples(5);
        return true;
    }

    static handle cast(const pulsecomp::Filter& filter, return_value_policy /*policy*/,
                       handle /*parent*/) {
        using pulsecomp::python::to_array;
        const object make = module_::import("pulsecomp._filter").attr("filter_of");
        return make(to_array(filter.taps), filter.bank, filter.cycle, filter.lead,
                    to_array(filter.waveform), to_array(filter.phases))
            .release();
    }
};

/// An argument that takes a Filter or a Live.
template <>
struct pybind11::detail::type_caster<pulsecomp::Reference> {
    static constexpr auto name = const_name("pulsecomp.Filter | pulsecomp.Live");
    template <class T>
    using cast_op_type = movable_cast_op_type<T>;

    bool load(handle source, bool convert) {
        if (make_caster<pulsecomp::Filter> filter; filter.load(source, convert)) {
            value = cast_op<pulsecomp::Filter&&>(std::move(filter));
            return true;
        }
        if (!isinstance(source, module_::import("pulsecomp._references").attr("Live"))) {
            return false;
        }
        pulsecomp::Live live{source.attr("length").cast<std::size_t>()};
        if (const object format = source.attr("format"); !format.is_none()) {
            live.format = pulsecomp::parse_input_format(format.cast<std::string>());
        }
        value = live;
        return true;
    }

    // NOLINTBEGIN(google-explicit-constructor): pybind11 takes the value through these
    operator pulsecomp::Reference&() { return value; }
    operator pulsecomp::Reference&&() && { return std::move(value); }
    // NOLINTEND(google-explicit-constructor)

    pulsecomp::Reference value = pulsecomp::Live();
};
