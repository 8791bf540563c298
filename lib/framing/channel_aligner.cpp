#include "framing/channel_aligner.h"

#include <fmt/core.h>

#include <stdexcept>

namespace pulsecomp {

ChannelAligner::ChannelAligner(std::size_t inputs, std::size_t sample_size, double sample_rate,
                               bool by_clock, double most_apart)
    : inputs_(inputs), runs_(inputs), sample_size_(sample_size), rate_(sample_rate),
      by_clock_(by_clock), most_apart_(most_apart) {}

void ChannelAligner::set_rate(double sample_rate) {
    for (Input& input : inputs_) {
        if (input.time) {
            input.time = input.time->after_samples(std::exchange(input.since, 0), rate_);
        }
        input.ahead *= sample_rate / rate_;
    }
    rate_ = sample_rate;
}

void ChannelAligner::discard(std::span<const std::uint64_t> items) {
    for (std::size_t n = 0; n < inputs_.size(); ++n) {
        inputs_[n].events.clear();
        inputs_[n].since += items[n];
        inputs_[n].ahead += static_cast<long double>(items[n]) - items[lead_];
    }
}

void ChannelAligner::offer(std::span<const void* const> in, std::span<const int> available) {
    for (std::size_t n = 0; n < inputs_.size(); ++n) {
        inputs_[n].next = static_cast<const std::byte*>(in[n]);
        inputs_[n].left = static_cast<std::size_t>(available[n]);
    }
}

void ChannelAligner::stamp(std::size_t input, RadioTime time) {
    Input& stamped = inputs_[input];
    const bool first = !stamped.time;
    const long double jump = first ? 0 : time.samples_since(*stamped.time, rate_) - stamped.since;
    stamped.time = time;
    stamped.since = 0;

    const Input& lead = inputs_[lead_];
    const auto move = [&](Input& follower, long double later) {
        follower.ahead += later;
        if (first && by_clock_ && lead.time) {
            follower.ahead =
                follower.time->samples_since(*lead.time, rate_) + follower.since - lead.since;
        }
        follower.clock_set |= first || jump < -1;
    };
    if (input != lead_) {
        move(stamped, jump);
        return;
    }
    for (Input& follower : inputs_) {
        if (&follower != &lead && follower.time) {
            move(follower, -jump);
        }
    }
}

void ChannelAligner::apply_events(std::size_t input) {
    Input& follower = inputs_[input];
    bool rate_repeated = false;
    for (auto& events = follower.events; !events.empty() && events.front().item <= follower.item;
         events.pop_front()) {
        const StreamEvent& event = events.front();
        if (event.kind == StreamEvent::Kind::time) {
            stamp(input, event.time);
        } else if (event.kind == StreamEvent::Kind::rate) {
            if (!is_nearly_same_rate(event.rate, rate_)) {
                throw std::runtime_error(fmt::format(
                    "input {} runs at {} samples a second, and input {} at {}; give them one rate",
                    input, event.rate, lead_, rate_));
            }
            rate_repeated = follower.item > 0;
        }
    }
    // A Soapy device without a clock repeats its rate after an overflow, and says no more.
    unknown_loss_ |= rate_repeated && !follower.time;
    const long double apart = std::abs(follower.ahead) / rate_;
    if (std::exchange(follower.clock_set, false) && !(apart <= most_apart_)) {
        throw std::runtime_error(fmt::format(
            "the clocks of inputs {} and {} are {:g} s apart. Set both radios to one time before "
            "they start, or raise max_gap if one of them did start that much later",
            lead_, input, static_cast<double>(apart)));
    }
}

/// Skips a follower's items that are older than the lead's. Returns the samples for which it then
/// stays present, or stays absent.
std::uint64_t ChannelAligner::catch_up(std::size_t input) {
    // Two radios may sample half a sample apart, where rounding must not go either way in turn.
    constexpr long double aligned_within = 0.6L;
    constexpr long double furthest = 1e18L;
    Input& follower = inputs_[input];
    while (follower.left > 0) {
        apply_events(input);
        const std::uint64_t unbroken = std::min<std::uint64_t>(
            follower.left,
            follower.events.empty() ? UINT64_MAX : follower.events.front().item - follower.item);
        const long double apart = std::fmin(std::abs(follower.ahead), furthest);
        if (apart < aligned_within) {
            runs_[input] = follower.next;
            return unbroken;
        }
        const auto samples = static_cast<std::uint64_t>(std::llround(apart));
        if (follower.ahead > 0) {
            runs_[input] = nullptr;
            return samples;
        }
        follower.ahead += std::min(samples, unbroken);
        pass(follower, std::min(samples, unbroken));
    }
    return 0;
}

std::uint64_t ChannelAligner::align() {
    std::uint64_t count = inputs_[lead_].left;
    runs_[lead_] = inputs_[lead_].next;
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
        count = input == lead_ ? count : std::min(count, catch_up(input));
    }
    return count;
}

void ChannelAligner::take(std::uint64_t count) {
    for (std::size_t n = 0; n < inputs_.size(); ++n) {
        if (runs_[n] != nullptr) {
            pass(inputs_[n], count);
        } else {
            inputs_[n].ahead -= count;
        }
    }
}

void ChannelAligner::pass(Input& input, std::uint64_t count) const {
    input.next += count * sample_size_;
    input.left -= count;
    input.item += count;
    input.since += count;
}

} // namespace pulsecomp
