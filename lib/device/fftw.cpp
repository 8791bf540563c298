#include "device/fftw.h"

#include <pulsecomp/limits.h>

#include <fftw3.h>
#include <pthread.h>
#include <unistd.h>
#include <volk/volk_malloc.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <new>
#include <tuple>

namespace pulsecomp::backend {
namespace {

std::mutex own_planner_mutex;
void (*lock_shared_planner)() = [] {};
void (*unlock_shared_planner)() = [] {};

class PlannerLock {
public:
    PlannerLock() { lock_shared_planner(); }
    ~PlannerLock() { unlock_shared_planner(); }

private:
    std::lock_guard<std::mutex> own_{own_planner_mutex};
};

// Guards against users of FFTW whose mutex we do not know. Done at load, before any of our plans.
const bool planner_is_thread_safe = [] {
    fftwf_init_threads(); // or setting a thread count later would discard every plan
    fftw_make_planner_thread_safe();
    fftwf_make_planner_thread_safe();
    const auto unlock = [] { own_planner_mutex.unlock(); };
    return pthread_atfork([] { own_planner_mutex.lock(); }, unlock, unlock) == 0;
}();

fftwf_complex* as_fftw(const Sample* samples) {
    return reinterpret_cast<fftwf_complex*>(const_cast<Sample*>(samples));
}

/// Where measured plans are kept between runs; empty if the user has no cache folder.
std::filesystem::path wisdom_file() {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    if (cache != nullptr && *cache != '\0') {
        return std::filesystem::path(cache) / "pulsecomp/fftwf-wisdom";
    }
    return home != nullptr ? std::filesystem::path(home) / ".cache/pulsecomp/fftwf-wisdom" : "";
}

/// Calls `plan(flags)`, measuring only what no earlier run has. A cache that fails costs only time.
template <class MakePlan>
fftwf_plan measured_plan(MakePlan plan) {
    const std::filesystem::path file = wisdom_file();
    fftwf_import_wisdom_from_filename(file.c_str());
    if (fftwf_plan known = plan(FFTW_MEASURE | FFTW_WISDOM_ONLY)) {
        return known;
    }
    fftwf_plan measured = plan(FFTW_MEASURE);
    const std::string draft = file.string() + "." + std::to_string(getpid());
    std::error_code failed;
    std::filesystem::create_directories(file.parent_path(), failed);
    if (!failed && fftwf_export_wisdom_to_filename(draft.c_str()) != 0) {
        std::filesystem::rename(draft, file, failed);
    }
    return measured;
}

fftwf_plan cached_plan(int size, Direction direction, bool thorough) {
    static auto& plans = *new std::map<std::tuple<int, Direction, bool>, fftwf_plan>;
    const PlannerLock lock;
    fftwf_plan& plan = plans[{size, direction, thorough}];
    if (plan == nullptr) {
        const AlignedSamples in(size);
        const AlignedSamples out(size);
        // gr-fft leaves its own thread count behind, and our threads are our own.
        const int their_threads = fftwf_planner_nthreads();
        if (their_threads != 1) {
            fftwf_plan_with_nthreads(1);
        }
        const auto make = [&](unsigned flags) {
            return fftwf_plan_dft_1d(size, as_fftw(in.data()), as_fftw(out.data()),
                                     static_cast<int>(direction), flags);
        };
        plan = thorough ? measured_plan(make) : make(FFTW_ESTIMATE);
        if (their_threads != 1) {
            fftwf_plan_with_nthreads(their_threads);
        }
    }
    return plan;
}

/// A forward transform of `values`, in place, for as long as they stay where they are.
auto plan_double(std::vector<std::complex<double>>& values) {
    const auto destroy = [](fftw_plan plan) {
        const PlannerLock lock;
        fftw_destroy_plan(plan);
    };
    auto* data = reinterpret_cast<fftw_complex*>(values.data());
    const PlannerLock lock;
    return std::unique_ptr<fftw_plan_s, decltype(destroy)>(
        fftw_plan_dft_1d(static_cast<int>(values.size()), data, data, FFTW_FORWARD, FFTW_ESTIMATE),
        destroy);
}

} // namespace

void share_fftw_planner(void (*lock)(), void (*unlock)()) {
    const std::lock_guard planning(own_planner_mutex);
    lock_shared_planner = lock;
    unlock_shared_planner = unlock;
}

AlignedSamples::AlignedSamples(std::size_t count)
    : data_(
          static_cast<Sample*>(volk_malloc(std::max<std::size_t>(count, 1) * sizeof(Sample), 64))) {
    if (!data_) {
        throw std::bad_alloc();
    }
}

void AlignedSamples::Free::operator()(Sample* samples) const {
    volk_free(samples);
}

Fft::Fft(std::size_t size, Direction direction, bool thorough)
    : plan_(cached_plan(static_cast<int>(size), direction, thorough)) {}

void Fft::operator()(const Sample* in, Sample* out) const {
    fftwf_execute_dft(plan_, as_fftw(in), as_fftw(out));
}

void fft(std::vector<std::complex<double>>& values) {
    fftw_execute(plan_double(values).get());
}

void for_each_spectrum(
    std::span<const std::complex<double>> filters, std::size_t length, std::size_t size,
    const std::function<void(std::size_t, const std::vector<std::complex<double>>&)>& take) {
    check_host_memory("the reference's spectrum", size * sizeof(std::complex<double>));
    std::vector<std::complex<double>> spectrum(size);
    const auto plan = plan_double(spectrum);
    for (std::size_t filter = 0; filter < filters.size() / length; ++filter) {
        const auto* first = &filters[filter * length];
        std::fill(std::copy_n(first, length, spectrum.begin()), spectrum.end(), 0);
        fftw_execute(plan.get());
        for (auto& value : spectrum) {
            value = std::conj(value) / static_cast<double>(size);
        }
        take(filter, spectrum);
    }
}

} // namespace pulsecomp::backend
