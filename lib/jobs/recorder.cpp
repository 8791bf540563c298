#include "jobs/recorder.h"

#include "core/nearest_count.h"
#include "framing/pulse_grid.h"
#include "io/output_name.h"
#include "io/sigmf.h"
#include "io/transpose.h"

#include <chrono>
#include <utility>

namespace pulsecomp::io {
namespace {

/// Several channels are interleaved in pieces that stay in the cache.
constexpr std::size_t interleaved_bytes = std::size_t{256} << 10;

std::filesystem::path pair_named(std::filesystem::path path) {
    if (names_sigmf_pair(path)) {
        return path;
    }
    if (!path.has_filename() || path == "-") {
        throw std::invalid_argument("a recording needs a name, such as echoes.sigmf-meta");
    }
    check_output_name(path, {}, sigmf_meta_extension);
    return path += sigmf_meta_extension;
}

void check_radio_settings(std::optional<double> sample_rate, std::optional<double> carrier) {
    check_between("sample_rate", sample_rate.value_or(1), 1e-6, 1e12);
    check_between("the carrier", carrier.value_or(0), -1e12, 1e12);
}

void check_radio_time(const std::optional<RadioTime>& time) {
    if (time) {
        check_between("a time's seconds", static_cast<double>(time->seconds), -0x1p61, 0x1p61);
        check_between("a time's fraction", time->fraction, -0x1p31, 0x1p31);
    }
}

} // namespace

Recorder::Recorder(const std::filesystem::path& path, const WriteOptions& options,
                   std::optional<double> carrier)
    : options_(options), carrier_(carrier), writer_(absolute(pair_named(path)), options) {
    check_radio_settings(options.sample_rate, carrier);
}

void Recorder::start() {
    if (!started_) {
        writer_.publish(flowgraph_sigmf(options_.samples_per_pulse), options_.sample_rate);
        started_ = true;
    }
}

void Recorder::begin(std::optional<double> sample_rate) {
    options_.sample_rate = sample_rate;
    writer_.publish(flowgraph_sigmf(options_.samples_per_pulse), sample_rate);
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    datetime_ = sigmf_datetime(std::chrono::floor<std::chrono::milliseconds>(now).count());
}

void Recorder::settle() {
    if (started_) {
        writer_.settle();
    }
}

void Recorder::add_capture(const Capture& capture) {
    writer_.set_capture(
        captures_, sigmf_capture(capture, options_.sample_rate, captures_ == 0 ? datetime_ : ""));
    ++captures_;
}

void Recorder::set_capture(const PulseRun& run, bool is_new) {
    captures_ += is_new ? 1 : 0;
    writer_.set_capture(captures_ - 1,
                        sigmf_capture(run, *options_.samples_per_pulse, options_.sample_rate,
                                      captures_ == 1 ? datetime_ : ""));
}

void Recorder::append(std::span<const void* const> channels, std::size_t count) {
    if (channels.size() == 1) {
        writer_.write(channels[0], count);
        samples_ += count;
        return;
    }
    const std::size_t most = interleaved_bytes / (sample_bytes() * channels.size());
    if (interleaved_.empty()) {
        interleaved_.resize(interleaved_bytes);
        zeros_.resize(most * sample_bytes());
        Datatype::of(options_.format.value_or(InputFormat::cf32)).fill_zeros(zeros_.data(), most);
    }
    std::vector<const void*> next(channels.size());
    for (std::size_t done = 0; done < count; done += most) {
        std::ranges::transform(channels, next.begin(), [&](const void* channel) {
            return channel != nullptr
                       ? static_cast<const std::byte*>(channel) + done * sample_bytes()
                       : zeros_.data();
        });
        const std::size_t piece = std::min(count - done, most);
        join_channels(next, piece, sample_bytes(), interleaved_.data());
        writer_.write(interleaved_.data(), piece);
        samples_ += piece;
    }
}

void PulseRecorder::note(PulseRun pulse) {
    pulse.first = pulses_++;
    pulse.sample_rate = pulse.sample_rate ? pulse.sample_rate : options().sample_rate;
    pulse.frequency = pulse.frequency ? pulse.frequency : carrier();
    check_radio_settings(pulse.sample_rate, pulse.frequency);
    check_radio_time(pulse.time);
    check_between("t0", pulse.t0.value_or(0), -1e12, 1e12);
    count_lost(pulse.lost_samples);
    if (captures() == 0) {
        begin(pulse.sample_rate);
    }
    if (finder_.add(pulse, runs_)) {
        runs_.erase(runs_.begin(), runs_.end() - 1);
        set_capture(runs_.back(), runs_.back().first == pulse.first);
    }
}

void PulseRecorder::write(std::span<const void* const> channels, std::size_t pulses) {
    append(channels, pulses * *options().samples_per_pulse);
}

void StreamRecorder::note(std::size_t channel, std::uint64_t item, const RadioNews& news) {
    check_radio_settings(news.sample_rate, news.frequency);
    check_radio_time(news.time);
    notes_.push_back({channel, item, news});
}

void StreamRecorder::resume(std::span<const std::uint64_t> discarded) {
    if (aligner_) {
        notes_.clear();
        lead_notes_.clear();
        restarted_ = true;
        broken_ |= discarded.empty();
        discarded_ += discarded.empty() ? 0 : discarded[0];
        const std::vector<std::uint64_t> none(options().channels);
        aligner_->discard(discarded.empty() ? none : discarded);
    }
}

void StreamRecorder::make_aligner() {
    // Radios whose clocks begin further apart than this do not share one.
    constexpr double most_apart = 1;
    std::optional<RadioTime> first;
    bool by_clock = true;
    capture_.sample_rate = options().sample_rate;
    capture_.frequency = carrier();
    for (const auto& [channel, item, news] : notes_) {
        if (item == 0 && channel == 0 && news.sample_rate) {
            capture_.sample_rate = news.sample_rate;
        }
        if (item == 0 && news.time) {
            first = first ? first : news.time;
            by_clock &= std::abs(news.time->samples_since(*first, 1)) <= most_apart;
        }
    }
    aligner_.emplace(options().channels, sample_bytes(), capture_.sample_rate.value_or(1), by_clock,
                     most_apart);
    begin(capture_.sample_rate);
}

void StreamRecorder::sort_notes() {
    for (const Note& note : std::exchange(notes_, {})) {
        if (note.channel == 0) {
            lead_notes_.push_back(note);
        } else if (note.news.time && options().sample_rate) {
            aligner_->note(note.channel, {note.item, StreamEvent::Kind::time, 0, *note.news.time});
        }
    }
}

void StreamRecorder::apply(const RadioNews& news, std::vector<std::size_t> absent) {
    const Capture& last = capture_;
    Capture next{.start = samples(),
                 .lost = static_cast<std::int64_t>(std::exchange(discarded_, 0)),
                 .time = news.time,
                 .frequency = news.frequency ? news.frequency : last.frequency,
                 .stamped = news.time.has_value(),
                 .sample_rate = news.sample_rate ? news.sample_rate : last.sample_rate,
                 .absent = std::move(absent),
                 .restarted = std::exchange(restarted_, false) || news.restarted};
    // A radio without a clock tells of an overflow only by repeating its rate.
    const bool unmeasured = std::exchange(broken_, false) || (news.sample_rate && !last.time);
    bool foreseen = !news.time && !unmeasured && next.lost == 0;
    if (last.time && last.sample_rate) {
        const double rate = *last.sample_rate;
        const RadioTime due = last.time->after_samples(next.start - last.start, rate);
        next.time = news.time.value_or(due.after_samples(next.lost, rate));
        const long double late = next.time->samples_since(due, rate);
        next.lost = nearest_count(late);
        // Some drivers round their stamps to nanoseconds.
        foreseen = (news.time || !unmeasured) && std::abs(late) <= std::max(1e-3, 1e-9 * rate);
    }
    if (captures() == 0 || !foreseen || next.restarted || next.frequency != last.frequency ||
        next.sample_rate != last.sample_rate || next.absent != last.absent) {
        count_lost(static_cast<std::uint64_t>(std::max<std::int64_t>(next.lost, 0)));
        capture_ = std::move(next);
        add_capture(capture_);
    }
}

void StreamRecorder::write(std::span<const void* const> channels, std::span<const int> available) {
    if (!aligner_) {
        make_aligner();
    }
    sort_notes();
    aligner_->offer(channels, available);
    std::vector<const void*> runs;
    while (aligner_->left(0) > 0) {
        const bool noted = !lead_notes_.empty() && lead_notes_.front().item <= item(0);
        const RadioNews news = noted ? lead_notes_.front().news : RadioNews();
        // Neither of these changes anything if it is repeated at the same item.
        if (news.sample_rate && options().sample_rate) {
            aligner_->set_rate(*news.sample_rate);
        }
        if (news.time) {
            aligner_->stamp(0, *news.time);
        }
        std::uint64_t count = aligner_->align();
        if (count == 0) {
            return;
        }
        if (noted) {
            lead_notes_.pop_front();
        }
        count = lead_notes_.empty() ? count : std::min(count, lead_notes_.front().item - item(0));
        runs.assign_range(aligner_->runs());
        std::vector<std::size_t> absent;
        for (std::size_t channel = 0; channel < runs.size(); ++channel) {
            if (runs[channel] == nullptr) {
                absent.push_back(channel);
            }
        }
        count_lost(absent.empty() ? 0 : count);
        apply(news, std::move(absent));
        append(runs, count);
        aligner_->take(count);
    }
}

} // namespace pulsecomp::io
