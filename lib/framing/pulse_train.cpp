#include "framing/pulse_train.h"

#include "core/choice.h"

#include <pulsecomp/design.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace pulsecomp {

Transmit parse_transmit(std::string_view text) {
    return parse_choice<Transmit>(
        "mode", text, {{"continuous", Transmit::continuous}, {"burst", Transmit::burst}});
}

Filter pulses_to_send(const Filter& reference, const PulseGrid& grid) {
    reference.validate();
    if (reference.bank != 1) {
        throw std::invalid_argument("the reference is a bank, but only one pulse can be sent at a "
                                    "time; for pulses that take turns, give a cycle");
    }
    Filter pulses = transmitted(reference);
    grid.check_fits("the reference", pulses.length());
    return pulses;
}

PulseTrain::PulseTrain(const Filter& reference, double sample_rate, double pri,
                       SourceOptions options)
    : options_(std::move(options)), grid_(sample_rate, pri, options_.epoch) {
    check_between("amplitude", options_.amplitude, 0, 1e30);
    if (!options_.length_tag.empty() && options_.mode != Transmit::burst) {
        throw std::invalid_argument("length_tag needs mode='burst'");
    }
    switch_to(pulses_for(reference), 0);
    set_start_time(options_.start_time);
}

Filter PulseTrain::pulses_for(const Filter& reference) const {
    Filter pulses = pulses_to_send(reference, grid_);
    for (Sample& sample : pulses.taps) {
        sample *= static_cast<float>(options_.amplitude);
    }
    return pulses;
}

void PulseTrain::switch_to(Filter pulses, std::uint64_t first_pulse) {
    coming_.erase(coming_.lower_bound(first_pulse), coming_.end());
    coming_[first_pulse] = std::move(pulses);
}

std::size_t PulseTrain::length() const {
    std::size_t longest = pulses_.length();
    for (const auto& [first_pulse, pulses] : coming_) {
        longest = std::max(longest, pulses.length());
    }
    return longest;
}

void PulseTrain::set_start_time(double seconds) {
    next_index_ = grid_.first_from(grid_.nearest_sample("start_time", seconds));
    open_ = false;
}

void PulseTrain::restart() {
    pulse_left_ = {};
    zeros_left_ = 0;
    open_ = false;
}

void PulseTrain::begin_pulse(std::size_t offset) {
    const std::uint64_t index = next_index_++;
    while (!coming_.empty() && coming_.begin()->first <= index) {
        pulses_ = std::move(coming_.extract(coming_.begin()).mapped());
    }
    const std::size_t length = pulses_.length();
    const std::int64_t start = grid_.start(index);
    const bool continuous = options_.mode == Transmit::continuous;
    pulse_left_ = std::span(pulses_.taps).subspan(index % pulses_.cycle * length, length);
    phase_ = pulses_.phase(index);
    zeros_left_ = continuous ? grid_.start(index + 1) - start - length : 0;
    starts_.push_back(
        {offset, index, length, open_ ? std::nullopt : std::optional(grid_.time_of(start))});
    ++begun_;
    open_ = continuous && !finished();
}

std::size_t PulseTrain::generate(std::span<Sample> out) {
    starts_.clear();
    closes_.clear();
    std::size_t done = 0;
    while (done < out.size()) {
        if (pulse_left_.empty() && zeros_left_ == 0) {
            if (finished()) {
                break;
            }
            begin_pulse(done);
        }
        const std::size_t copied = std::min(pulse_left_.size(), out.size() - done);
        if (pulses_.phases.empty()) {
            std::copy_n(pulse_left_.data(), copied, out.data() + done);
        } else {
            std::ranges::transform(pulse_left_.first(copied), out.data() + done,
                                   [this](Sample sample) { return sample * phase_; });
        }
        pulse_left_ = pulse_left_.subspan(copied);
        done += copied;

        const std::size_t zeros = std::min(zeros_left_, out.size() - done);
        std::memset(static_cast<void*>(out.data() + done), 0, zeros * sizeof(Sample));
        zeros_left_ -= zeros;
        done += zeros;
        if (pulse_left_.empty() && zeros_left_ == 0 && !open_) {
            closes_.push_back(done - 1);
        }
    }
    return done;
}

} // namespace pulsecomp
