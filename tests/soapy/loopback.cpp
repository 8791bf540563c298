// A SoapySDR radio that receives what it transmits: the leakage, and one echo a tenth as strong.
// It is as strict as a real one, so that a setting which would fail there fails here.
//
// The driver `pulsecomp_loopback` behaves as a bladeRF 2.0, and `pulsecomp_loopback_lime` as a
// LimeSDR. Device arguments: `echo`, the echo's delay in samples, or 0 for none; `clock=1` for
// hardware timestamps; and `overflow_every`, the samples between overflows, each of which loses
// 777.

#include "front_end.h"

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>
#include <SoapySDR/Time.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <stdexcept>

namespace {

constexpr std::size_t own_delay = 83;
constexpr std::size_t overflow_loss = 777;
constexpr std::size_t most_in_flight = 1 << 16;
/// The path between the antennas, which a total gain of 30 dB makes up for.
constexpr float path_gain = 0.0316228F;

std::size_t argument(const SoapySDR::Kwargs& arguments, const std::string& name) {
    return arguments.contains(name) ? std::stoul(arguments.at(name)) : 0;
}

class Loopback final : public FrontEnd {
public:
    Loopback(Model model, const SoapySDR::Kwargs& arguments)
        : FrontEnd(model), reports_overflows_(model != Model::lime),
          echo_(argument(arguments, "echo")), has_clock_(argument(arguments, "clock") != 0),
          overflow_every_(argument(arguments, "overflow_every")), sent_(echo_ + own_delay) {}

    bool hasHardwareTime(const std::string&) const override { return has_clock_; }

    SoapySDR::Stream* setupStream(int, const std::string& format, const std::vector<std::size_t>&,
                                  const SoapySDR::Kwargs&) override {
        if (format != SOAPY_SDR_CF32) {
            throw std::invalid_argument("the loopback radio streams only CF32");
        }
        return reinterpret_cast<SoapySDR::Stream*>(this);
    }
    std::size_t getStreamMTU(SoapySDR::Stream*) const override { return 4096; }

    int writeStream(SoapySDR::Stream*, const void* const* buffers, std::size_t count, int&,
                    long long, long timeout_us) override {
        std::unique_lock lock(mutex_);
        if (!wait(lock, timeout_us, [this] { return in_flight() < most_in_flight; })) {
            return 0;
        }
        count = std::min(count, most_in_flight - in_flight());
        const auto* samples = static_cast<const Sample*>(buffers[0]);
        std::vector<Sample> radiated(samples, samples + count);
        shape(SOAPY_SDR_TX, radiated);
        sent_.insert(sent_.end(), radiated.begin(), radiated.end());
        changed_.notify_all();
        return static_cast<int>(count);
    }

    int readStream(SoapySDR::Stream*, void* const* buffers, std::size_t count, int& flags,
                   long long& time_ns, long timeout_us) override {
        std::unique_lock lock(mutex_);
        if (!wait(lock, timeout_us, [this] { return in_flight() > overflow_loss; })) {
            return SOAPY_SDR_TIMEOUT;
        }
        if (overflow_every_ > 0 && since_overflow_ == overflow_every_) {
            since_overflow_ = 0;
            pass(overflow_loss);
            if (reports_overflows_) {
                return SOAPY_SDR_OVERFLOW;
            }
        }
        count = std::min(count, in_flight());
        count = overflow_every_ > 0 ? std::min(count, overflow_every_ - since_overflow_) : count;
        receive({static_cast<Sample*>(buffers[0]), count});
        flags = has_clock_ ? SOAPY_SDR_HAS_TIME : 0;
        time_ns = has_clock_ ? SoapySDR::ticksToTimeNs(ticks_, getSampleRate(SOAPY_SDR_RX, 0)) : 0;
        since_overflow_ += count;
        pass(count);
        return static_cast<int>(count);
    }

private:
    template <class Ready>
    bool wait(std::unique_lock<std::mutex>& lock, long timeout_us, Ready ready) {
        return changed_.wait_for(lock, std::chrono::microseconds(timeout_us), ready);
    }

    std::size_t in_flight() const { return sent_.size() - echo_; }

    void receive(std::span<Sample> samples) {
        const float leakage = tuned_alike() ? path_gain : 0;
        const float echo = echo_ > 0 ? leakage / 10 : 0;
        std::uniform_real_distribution<float> noise(-1e-4F, 1e-4F);
        for (std::size_t n = 0; n < samples.size(); ++n) {
            samples[n] = leakage * sent_[n + echo_] + echo * sent_[n] +
                         Sample{noise(random_), noise(random_)};
        }
        shape(SOAPY_SDR_RX, samples);
    }

    void pass(std::size_t count) {
        sent_.erase(sent_.begin(), sent_.begin() + static_cast<std::ptrdiff_t>(count));
        ticks_ += static_cast<long long>(count);
        changed_.notify_all();
    }

    const bool reports_overflows_;
    const std::size_t echo_;
    const bool has_clock_;
    const std::size_t overflow_every_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Sample> sent_; ///< From the sample whose echo arrives next.
    std::minstd_rand random_;
    long long ticks_ = 123'456'789;
    std::size_t since_overflow_ = 0;
};

SoapySDR::KwargsList find_loopback(const SoapySDR::Kwargs&) {
    return {{{"label", "pulsecomp loopback"}}};
}

template <FrontEnd::Model model>
SoapySDR::Device* make_loopback(const SoapySDR::Kwargs& arguments) {
    return new Loopback(model, arguments);
}

const SoapySDR::Registry as_bladerf("pulsecomp_loopback", &find_loopback,
                                    &make_loopback<FrontEnd::Model::bladerf>,
                                    SOAPY_SDR_ABI_VERSION);
const SoapySDR::Registry as_lime("pulsecomp_loopback_lime", &find_loopback,
                                 &make_loopback<FrontEnd::Model::lime>, SOAPY_SDR_ABI_VERSION);

} // namespace
