#pragma once

#include <SoapySDR/Device.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <span>

using Sample = std::complex<float>;

/// A radio's settings, and what they do to its samples. Neither model removes DC by itself.
///
/// The bladeRF starts with automatic gain, and ignores a gain that is set meanwhile. The LimeSDR
/// has other antennas, and takes the IQ balance as the gain of I, where the bladeRF takes a
/// correction to it. Both take a bandwidth of 0 as their narrowest filter.
class FrontEnd : public SoapySDR::Device {
public:
    enum class Model { bladerf, lime };

    explicit FrontEnd(Model model) : lime_(model == Model::lime) {
        sides_[SOAPY_SDR_RX].automatic = !lime_;
    }

    std::size_t getNumChannels(int) const override { return 1; }
    bool getFullDuplex(int, std::size_t) const override { return true; }

    std::vector<std::string> listAntennas(int direction, std::size_t) const override {
        using Names = std::vector<std::string>;
        if (direction == SOAPY_SDR_RX) {
            return lime_ ? Names{"NONE", "LNAH", "LNAL", "LNAW"} : Names{"RX"};
        }
        return lime_ ? Names{"NONE", "BAND1", "BAND2"} : Names{"TX"};
    }

    bool hasIQBalance(int, std::size_t) const override { return true; }
    void setIQBalance(int direction, std::size_t, const std::complex<double>& balance) override {
        sides_.at(direction).gain_of_i = lime_ ? std::abs(balance) : 1 + balance.real();
    }

    bool hasGainMode(int direction, std::size_t) const override {
        return !lime_ && direction == SOAPY_SDR_RX;
    }
    void setGainMode(int direction, std::size_t, bool automatic) override {
        sides_.at(direction).automatic = automatic;
    }
    SoapySDR::Range getGainRange(int, std::size_t) const override { return {0, most_gain}; }
    void setGain(int direction, std::size_t, double gain) override {
        if (Side& side = sides_.at(direction); !side.automatic) {
            side.gain = gain;
        }
    }

    void setFrequency(int direction, std::size_t, double hertz, const SoapySDR::Kwargs&) override {
        sides_.at(direction).frequency = hertz;
    }
    double getFrequency(int direction, std::size_t) const override {
        return sides_.at(direction).frequency;
    }

    SoapySDR::RangeList getSampleRateRange(int, std::size_t) const override {
        return {{520'834, 61.44e6}};
    }
    void setSampleRate(int direction, std::size_t, double rate) override {
        sides_.at(direction).rate = rate;
    }
    double getSampleRate(int direction, std::size_t) const override {
        return sides_.at(direction).rate;
    }

    void setBandwidth(int direction, std::size_t, double hertz) override {
        sides_.at(direction).bandwidth = std::clamp(hertz, 200e3, 56e6);
    }

protected:
    /// Whether the receiver can hear the transmitter.
    bool tuned_alike() const {
        return sides_[0].frequency == sides_[1].frequency && sides_[0].rate == sides_[1].rate;
    }

    /// Filters and amplifies the next samples of one direction. The receiver's converter clips.
    void shape(int direction, std::span<Sample> samples) {
        Side& side = sides_.at(direction);
        const double band = side.bandwidth / side.rate;
        const auto memory = static_cast<float>(band >= 1 ? 0 : std::exp(-std::numbers::pi * band));
        // Automatic gain settles on the quiet between the pulses.
        const double decibels = side.automatic ? most_gain : side.gain;
        const auto gain = static_cast<float>(std::pow(10, decibels / 20));
        const auto gain_of_i = gain * static_cast<float>(side.gain_of_i);
        const float limit = direction == SOAPY_SDR_RX ? 1 : INFINITY;
        for (Sample& sample : samples) {
            side.filtered = memory * side.filtered + (1 - memory) * sample;
            sample = {std::clamp(gain_of_i * side.filtered.real(), -limit, limit),
                      std::clamp(gain * side.filtered.imag(), -limit, limit)};
        }
    }

private:
    static constexpr double most_gain = 60;

    struct Side {
        double frequency = 0;
        double rate = 4e6;
        double bandwidth = 1.5e6; ///< As another program may have left it.
        bool automatic = false;
        double gain = most_gain;
        double gain_of_i = 1;
        Sample filtered;
    };

    const bool lime_;
    std::array<Side, 2> sides_; ///< By direction.
};
