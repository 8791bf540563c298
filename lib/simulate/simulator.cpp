#include "simulate/simulator.h"

#include "device/thread_pool.h"
#include "framing/pulse_train.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/limits.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <thread>
#include <utility>

namespace pulsecomp {
namespace {

/// The random streams. Each channel's noise follows.
enum RandomStream : std::uint64_t { clutter_stream, overflow_stream, first_channel_stream };

/// Samples that are finished together, while they are in cache.
constexpr std::size_t render_length = 8192;
constexpr double most_delay_samples = 1e12;
constexpr double most_amplitude = 1e15;

void check_scene(const Scene& scene, double sample_rate) {
    check_size("channels", scene.channels, max_channels);
    check_between("center_frequency", scene.center_frequency, 0, 1e16);
    check_between("wave_speed", scene.wave_speed, 1e-3, 1e10);
    check_between("leakage", scene.leakage, 0, most_amplitude);
    check_between("clutter", scene.clutter, 0, most_amplitude);
    check_between("noise", scene.noise, 0, most_amplitude);
    const double longest = most_delay_samples / sample_rate;
    check_between("delay", scene.delay, 0, longest);
    check_between("overflow_rate", scene.overflow_rate, 0, sample_rate);
    check_between("overflow_length", scene.overflow_length.value_or(0), 0, longest);
    if (scene.overflow_length && scene.overflow_rate == 0) {
        throw std::invalid_argument("overflow_length bounds only the random overflows: give "
                                    "overflow_rate too, or leave it out");
    }
    for (const Overflow& overflow : scene.overflows) {
        check_between("an overflow's lost samples", static_cast<double>(overflow.lost), 0, 1e15);
    }
    for (const Target& target : scene.targets) {
        check_between("a target's range", target.range, 0, longest * scene.wave_speed / 2);
        check_between("a target's velocity", target.velocity, -scene.wave_speed / 10,
                      scene.wave_speed / 10);
        check_between("a target's amplitude", std::abs(target.amplitude), 0, most_amplitude);
    }
}

/// Each of `pulses` convolved with a random scatterer in each of `bins`.
Filter clutter_returns(const Filter& pulses, std::size_t bins, const Scene& scene) {
    check_size("with clutter, pri in samples", bins, max_pulse_length);
    const std::size_t length = pulses.length();
    std::vector<Sample> scatterers(length - 1 + bins);
    Noise(scene.seed, clutter_stream)
        .add_to(std::span(scatterers).last(bins), 0, static_cast<float>(scene.clutter));

    Options options;
    options.normalize = Normalize::none;
    options.device.kind = Device::Kind::cpu;
    Filter returns;
    returns.cycle = pulses.cycle;
    for (std::size_t cycle_index = 0; cycle_index < pulses.cycle; ++cycle_index) {
        // Correlating with the reversed conjugate is convolving.
        std::vector<Sample> reversed(length);
        std::ranges::transform(std::span(pulses.taps).subspan(cycle_index * length, length),
                               reversed.rbegin(), [](Sample x) { return std::conj(x); });
        const std::vector<Sample> echo = compress(scatterers, reversed, options);
        returns.taps.insert(returns.taps.end(), echo.begin(), echo.end());
    }
    return returns;
}

} // namespace

Simulator::Simulator(const Filter& reference, double sample_rate, double pri, Scene scene)
    : scene_(std::move(scene)), grid_(sample_rate, pri, scene_.epoch) {
    check_scene(scene_, sample_rate);
    position_ = origin_ = grid_.nearest_sample("start_time", scene_.start_time);
    end_ = std::numeric_limits<std::int64_t>::max();
    if (scene_.pulses) {
        check_between("pulses", static_cast<double>(*scene_.pulses), 0, 1e18 / grid_.interval());
        const std::uint64_t first = grid_.first_from(position_);
        end_ = *scene_.pulses > 0 ? grid_.start(first + *scene_.pulses) : position_;
    }
    scene_.overflow_length = scene_.overflow_length.value_or(2 * pri);
    std::ranges::sort(scene_.overflows, {}, &Overflow::item);
    const std::size_t threads = scene_.threads > 0
                                    ? scene_.threads
                                    : std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U);
    check_size("threads", threads, max_threads);
    lanes_.resize(threads);
    switch_to(echoes_of(reference), 0);
    draw_overflow();
}

std::vector<Echo> Simulator::echoes_of(const Filter& reference) const {
    Filter pulses = pulses_to_send(reference, grid_);
    const auto sent = std::make_shared<const Filter>(pulses);
    pulses.phases.clear();
    const std::size_t bins = scene_.clutter > 0 ? grid_.shortest_interval() : 0;
    const std::size_t samples = (scene_.targets.size() + 2) * pulses.length() + bins;
    check_host_memory("the scene", (lanes_.size() + 1) * Echo::bytes(samples, pulses.cycle));
    std::vector<Echo> echoes;
    const double rate = grid_.sample_rate();
    const double own_delay = scene_.delay * rate;
    if (scene_.leakage > 0) {
        echoes.emplace_back(pulses, sent, grid_,
                            Echo::Path{.delay = own_delay, .gain = scene_.leakage});
    }
    if (scene_.clutter > 0) {
        echoes.emplace_back(clutter_returns(pulses, bins, scene_), sent, grid_,
                            Echo::Path{.delay = own_delay});
    }
    for (const Target& target : scene_.targets) {
        const double seconds = 2 * target.range / scene_.wave_speed;
        const double closing = 2 * target.velocity / scene_.wave_speed;
        echoes.emplace_back(pulses, sent, grid_,
                            Echo::Path{.origin = origin_,
                                       .delay = own_delay + seconds * rate,
                                       .least_delay = own_delay,
                                       .closing = closing,
                                       .doppler = closing * scene_.center_frequency / rate,
                                       .gain = target.amplitude});
    }
    return echoes;
}

void Simulator::switch_to(std::vector<Echo> echoes, std::uint64_t first_pulse) {
    for (Echo& echo : echoes) {
        echo.begin_at(first_pulse);
    }
    for (std::vector<Echo>& lane : lanes_) {
        for (Echo& echo : lane) {
            echo.end_at(first_pulse);
        }
        std::erase_if(lane, [&](const Echo& echo) { return echo.is_over(position_); });
        lane.append_range(echoes);
    }
}

/// The filter that delays an echo by a fraction of a sample begins a little before it.
std::uint64_t Simulator::earliest_pulse() const {
    return stats_.samples > 0 ? grid_.first_from(position_ + Echo::precursor) : 0;
}

void Simulator::draw_overflow() {
    if (scene_.overflow_rate > 0) {
        const Noise random(scene_.seed, overflow_stream);
        const double rate = grid_.sample_rate();
        const double wait = -std::log(random.uniform(draws_++)) * rate / scene_.overflow_rate;
        const double lost = std::ceil(random.uniform(draws_++) * *scene_.overflow_length * rate);
        random_overflow_ = {stats_.samples + 1 + static_cast<std::uint64_t>(std::min(wait, 1e18)),
                            static_cast<std::uint64_t>(lost)};
    }
}

void Simulator::apply_overflows() {
    std::uint64_t lost = 0;
    for (; listed_overflows_ < scene_.overflows.size() &&
           scene_.overflows[listed_overflows_].item == stats_.samples;
         ++listed_overflows_) {
        lost += scene_.overflows[listed_overflows_].lost;
        stamp_due_ = true;
    }
    if (random_overflow_ && random_overflow_->item == stats_.samples) {
        lost += random_overflow_->lost;
        stamp_due_ = true;
        draw_overflow();
    }
    position_ += static_cast<std::int64_t>(lost);
    // No receiver could tell of a loss before its first sample or after its last.
    if (lost > 0 && stats_.samples > 0 && position_ < end_) {
        ++stats_.overflows;
        stats_.lost_samples += lost;
    }
}

std::size_t Simulator::generate(std::span<void* const> out, std::size_t room) {
    stamps_.clear();
    runs_.clear();
    std::size_t done = 0;
    while (done < room) {
        apply_overflows();
        if (position_ >= end_) {
            break;
        }
        if (std::exchange(stamp_due_, false) && scene_.timestamps) {
            stamps_.push_back({done, grid_.time_of(position_)});
        }
        const std::uint64_t left = static_cast<std::uint64_t>(end_) - position_;
        std::uint64_t count = std::min({room - done, render_length, left});
        if (listed_overflows_ < scene_.overflows.size()) {
            count = std::min(count, scene_.overflows[listed_overflows_].item - stats_.samples);
        }
        if (random_overflow_) {
            count = std::min(count, random_overflow_->item - stats_.samples);
        }
        runs_.push_back({done, count, position_});
        position_ += static_cast<std::int64_t>(count);
        stats_.samples += count;
        done += count;
    }
    const std::size_t lanes = lanes_.size();
    backend::ThreadPool::shared(lanes).run(lanes, [&](std::size_t lane, std::size_t /*worker*/) {
        for (auto n = runs_.size() * lane / lanes; n < runs_.size() * (lane + 1) / lanes; ++n) {
            render(out, runs_[n], lanes_[lane]);
        }
    });
    return done;
}

void Simulator::render(std::span<void* const> out, Run run, std::vector<Echo>& echoes) const {
    const auto part = [&](std::size_t channel) {
        return std::span(static_cast<Sample*>(out[channel]) + run.offset, run.count);
    };
    std::ranges::fill(part(0), Sample{});
    for (Echo& echo : echoes) {
        echo.add_to(part(0), run.position);
    }
    for (std::size_t channel = 1; channel < out.size(); ++channel) {
        std::ranges::copy(part(0), part(channel).begin());
    }
    for (std::size_t channel = 0; channel < out.size() && scene_.noise > 0; ++channel) {
        Noise(scene_.seed, first_channel_stream + channel)
            .add_to(part(channel), run.position, static_cast<float>(scene_.noise));
    }
}

} // namespace pulsecomp
