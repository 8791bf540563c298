#include "jobs/stream_replay.h"

#include <algorithm>
#include <utility>

namespace pulsecomp::io {

RadioNews StreamReplay::news_of(const Capture& capture, std::uint64_t sample) const {
    RadioNews news{.sample_rate = capture.sample_rate ? capture.sample_rate : info_.sample_rate,
                   .frequency = capture.frequency};
    if (sample == capture.start) {
        news.time = capture.time;
    } else if (capture.time && news.sample_rate) {
        news.time = capture.time->after_samples(sample - capture.start, *news.sample_rate);
    }
    return news;
}

bool StreamReplay::is_absent(const Capture& capture, std::size_t channel) const {
    return std::ranges::contains(capture.absent, channel);
}

std::size_t StreamReplay::span(std::size_t wanted) const {
    const std::vector<Capture>& captures = info_.captures;
    for (std::size_t n = std::max(next_capture_, 1UZ);
         n < captures.size() && captures[n].start < position_ + wanted; ++n) {
        if (captures[n].start > position_ && captures[n].absent != captures[n - 1].absent) {
            return captures[n].start - position_;
        }
    }
    return wanted;
}

std::uint64_t StreamReplay::pass(std::size_t count, const Tell& tell) {
    const std::vector<Capture>& captures = info_.captures;
    const auto begins_before = [&](std::uint64_t sample) {
        return next_capture_ < captures.size() && captures[next_capture_].start < sample;
    };
    const auto tell_all = [&](const Capture& capture, std::uint64_t sample, const RadioNews& news) {
        for (std::size_t channel = 0; channel < info_.channels; ++channel) {
            if (!is_absent(capture, channel)) {
                tell(channel, sample - position_, news);
            }
        }
    };
    passed_ = count;
    sent_if_absent_ = 0;
    if (count == 0) {
        return 0;
    }
    const bool restating = std::exchange(restating_, false);
    if (restating && !begins_before(position_ + 1)) {
        const Capture& capture = captures[next_capture_ - 1];
        tell_all(capture, position_, news_of(capture, position_));
    }
    std::uint64_t lost = 0;
    for (; begins_before(position_ + count); ++next_capture_) {
        const Capture& capture = captures[next_capture_];
        RadioNews news = news_of(capture, capture.start);
        const bool due = restating && capture.start == position_;
        news.restarted = capture.restarted;
        if (!capture.stamped && !due) {
            news.time.reset();
        }
        if (due || next_capture_ == 0 || info_.from_flowgraph || capture.lost != 0 ||
            capture.frequency != captures[next_capture_ - 1].frequency) {
            tell_all(capture, capture.start, news);
        }
        lost += static_cast<std::uint64_t>(std::max<std::int64_t>(capture.lost, 0));
    }
    position_ += count;

    // A framer waits for a sample of every channel before it goes on, so a channel that stays
    // absent sends one of its zeros, dated at the end of these.
    if (const Capture& capture = captures[next_capture_ - 1]; !capture.absent.empty()) {
        lost += count;
        sent_if_absent_ = begins_before(position_ + 1) ? 0 : 1;
        for (std::size_t n = 0; sent_if_absent_ > 0 && n < capture.absent.size(); ++n) {
            tell(capture.absent[n], 0, {news_of(capture, position_ - 1).time});
        }
    }
    return lost;
}

std::size_t StreamReplay::sent(std::size_t channel) const {
    const bool absent = passed_ > 0 && is_absent(info_.captures[next_capture_ - 1], channel);
    return absent ? sent_if_absent_ : passed_;
}

} // namespace pulsecomp::io
