#include "jobs/stream_framer.h"

#include "io/transpose.h"

#include <algorithm>

namespace pulsecomp::io {
namespace {

/// Samples that are read at once, over all channels.
constexpr std::size_t refill_samples = std::size_t{1} << 16;

bool has_clock(const RecordingInfo& info) {
    return std::ranges::any_of(info.captures, &Capture::stamped);
}

FramerOptions framer_options_for(const RecordingReader& reader, std::size_t samples_per_pulse,
                                 const PulseTiming& timing, const ReferenceChannel* reference) {
    FramerOptions options;
    const bool timed = timing.by_clock && (timing.epoch || has_clock(reader.info()));
    options.sync = timed ? Sync::time : Sync::count;
    options.start_delay = timing.start_delay;
    options.epoch = timing.epoch.value_or(0);
    options.input_format = reader.format();
    options.channels = reader.info().channels;
    options.loopback = reference != nullptr ? reference->length.value_or(samples_per_pulse) : 0;
    return options;
}

} // namespace

StreamFramer::StreamFramer(RecordingReader& reader, std::size_t samples_per_pulse,
                           const PulseTiming& timing, const ReferenceChannel* reference)
    : reader_(reader), length_(samples_per_pulse), sample_bytes_(size_of(reader.format())),
      reference_channel_(reference != nullptr ? reference->channel : 0),
      framer_(*reader.info().sample_rate,
              timing.pri.value_or(static_cast<double>(length_) / *reader.info().sample_rate),
              length_, framer_options_for(reader, length_, timing, reference)),
      replay_(reader.info()), waiting_(framer_.inputs()), pulses_(framer_.inputs()) {
    if (timing.epoch && !has_clock(reader.info())) {
        replay_.restate();
    }
}

bool StreamFramer::suits(const RecordingInfo& info, std::size_t samples_per_pulse) {
    const bool bursts =
        info.captures.size() > 1 && info.samples <= info.captures.size() * samples_per_pulse;
    return info.from_flowgraph && info.runs.empty() && info.sample_rate && !bursts;
}

void StreamFramer::note(std::size_t input, std::uint64_t item, const RadioNews& news) {
    if (news.restarted) {
        framer_.note(input, {item, StreamEvent::Kind::restart});
    }
    if (news.sample_rate) {
        framer_.note(input, {item, StreamEvent::Kind::rate, *news.sample_rate});
    }
    if (news.time) {
        framer_.note(input, {.item = item, .kind = StreamEvent::Kind::time, .time = *news.time});
    }
    if (news.frequency && input == 0) {
        tunings_.emplace_back(item, *news.frequency);
    }
}

bool StreamFramer::refill() {
    if (ended_) {
        return false;
    }
    const std::size_t channels = reader_.info().channels;
    const std::size_t wanted = replay_.span(refill_samples / channels);
    interleaved_.resize(refill_samples * sample_bytes_);
    const std::size_t count = reader_.read_native(interleaved_.data(), wanted);
    ended_ = count < wanted;

    for (std::size_t input = 0; input < waiting_.size(); ++input) {
        auto& [bytes, first] = waiting_[input];
        const std::size_t used = framer_.item(input) - std::exchange(first, framer_.item(input));
        bytes.erase(bytes.begin(),
                    bytes.begin() + static_cast<std::ptrdiff_t>(used * sample_bytes_));
    }
    const auto channel_of = [&](std::size_t input) {
        return input < channels ? input : reference_channel_;
    };
    replay_.pass(count, [&](std::size_t channel, std::size_t offset, const RadioNews& news) {
        for (std::size_t input = 0; input < waiting_.size(); ++input) {
            if (const auto& [bytes, first] = waiting_[input]; channel_of(input) == channel) {
                note(input, first + bytes.size() / sample_bytes_ + offset, news);
            }
        }
    });
    for (std::size_t input = 0; input < waiting_.size(); ++input) {
        std::vector<std::byte>& bytes = waiting_[input].bytes;
        const std::size_t held = bytes.size();
        const std::size_t sent = replay_.sent(channel_of(input));
        bytes.resize(held + sent * sample_bytes_);
        copy_strided(&interleaved_[channel_of(input) * sample_bytes_], channels * sample_bytes_,
                     sent, sample_bytes_, bytes.data() + held, sample_bytes_);
    }
    return true;
}

std::size_t StreamFramer::frame(std::span<void* const> out, std::size_t room) {
    std::vector<const void*> in;
    std::vector<int> available;
    for (const auto& [bytes, first] : waiting_) {
        const std::size_t used = framer_.item(in.size()) - first;
        in.push_back(bytes.data() + used * sample_bytes_);
        available.push_back(static_cast<int>(bytes.size() / sample_bytes_ - used));
    }
    framer_.process(in, available, ended_, out, room);
    for (std::size_t n = 0; n < framer_.pulses().size(); ++n) {
        for (; !tunings_.empty() && tunings_.front().first < framer_.end_item(n, 0);
             tunings_.pop_front()) {
            frequency_ = tunings_.front().second;
        }
        facts_.emplace_back(framer_.pulses()[n]).frequency = frequency_;
    }
    return framer_.pulses().size();
}

std::size_t StreamFramer::read(void* out, std::size_t count) {
    const std::size_t channels = reader_.info().channels;
    const std::size_t wanted = count / length_;
    const std::size_t pulse_bytes = length_ * sample_bytes_;
    const std::size_t loopback_bytes = framer_.options().loopback * sample_bytes_;
    if (interleaved_.empty()) {
        refill();
    }
    std::size_t made = 0;
    std::vector<void*> next(pulses_.size());
    do {
        for (std::size_t input = 0; input < pulses_.size(); ++input) {
            const std::size_t bytes = input < channels ? pulse_bytes : loopback_bytes;
            pulses_[input].resize(wanted * bytes);
            next[input] = pulses_[input].data() + made * bytes;
        }
        made += frame(next, wanted - made);
    } while (made < wanted && refill());

    // The loopback's copy of the reference is all zeros where any of it was lost.
    for (std::size_t n = 0; loopback_bytes > 0 && n < made; ++n) {
        std::copy_n(&pulses_.back()[n * loopback_bytes], loopback_bytes,
                    &pulses_[reference_channel_][n * pulse_bytes]);
    }
    std::vector<const void*> planes;
    while (planes.size() < channels) {
        planes.push_back(pulses_[planes.size()].data());
    }
    join_channels(planes, made * length_, sample_bytes_, out);
    return made * length_;
}

PulseFacts StreamFramer::next_facts() {
    const PulseFacts facts = facts_.front();
    facts_.pop_front();
    return facts;
}

} // namespace pulsecomp::io
