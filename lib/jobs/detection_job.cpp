#include "jobs/detection_job.h"

#include "io/transpose.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace pulsecomp::io {
namespace {

/// Cells in the maps of one piece of the recording, unless one interval has more.
constexpr std::size_t piece_cells = std::size_t{1} << 23;

std::optional<double> carrier_of(const Capture& capture) {
    return capture.frequency > 0 ? capture.frequency : std::nullopt;
}

PulseDoppler chain_for(const RecordingReader& reader, const Filter& reference, std::size_t samples,
                       std::size_t pulses, double sample_rate, double pri, DopplerOptions doppler,
                       Options options) {
    options.input_format = reader.format();
    options.channels = reader.info().channels;
    doppler.carrier = doppler.carrier ? doppler.carrier : carrier_of(reader.info().captures[0]);
    return {reference, samples, pulses, sample_rate, pri, doppler, options};
}

} // namespace

DetectionJob::DetectionJob(RecordingReader& reader, const Filter& reference,
                           std::size_t samples_per_pulse, std::size_t pulses, double sample_rate,
                           double pri, DopplerOptions doppler, Options options)
    : reader_(reader), samples_(samples_per_pulse), step_(pulses - doppler.overlap),
      channels_(reader.info().channels), sample_bytes_(size_of(reader.format())),
      follows_tuning_(!doppler.carrier),
      chain_(chain_for(reader, reference, samples_per_pulse, pulses, sample_rate, pri,
                       std::move(doppler), std::move(options))),
      cutter_(pulses, step_) {
    reader.align_pulses(samples_, reference.cycle);
    chain_.expect(reader.info().samples.value_or(0) * channels_);
}

PulseFacts DetectionJob::next_facts() {
    const std::vector<Capture>& captures = reader_.info().captures;
    const std::uint64_t begin = cutter_.pushed() * samples_;
    const double interval =
        reader_.info().continuous ? static_cast<double>(samples_) : axes().pri * axes().sample_rate;
    const auto in_pulses = [&](double samples) { return samples / static_cast<double>(samples_); };
    const auto filled_from = [&](std::size_t n) { return captures[n].start - captures[n].filled; };
    PulseFacts pulse;

    // A capture that begins within this pulse takes effect at the next.
    for (; capture_ + 1 < captures.size() && captures[capture_ + 1].start <= begin; ++capture_) {
        const Capture& last = captures[capture_];
        const Capture& next = captures[capture_ + 1];
        // The time between receive windows is no loss.
        const auto kept = static_cast<double>(next.start - last.start);
        const double late = kept + static_cast<double>(next.lost) - in_pulses(kept) * interval;
        const bool gap = next.lost != 0 && std::abs(late) > 1.5;
        pulse.uneven |= gap || (next.frequency && next.frequency != last.frequency);
        missed_ += gap ? std::llround(late / interval) : 0;
    }
    for (std::size_t n = capture_ + 1; n < captures.size() && filled_from(n) < begin + samples_;
         ++n) {
        pulse.damaged |= captures[n].filled > 0 || captures[n].lost != 0;
    }

    const Capture& capture = captures[capture_];
    pulse.index =
        reader_.info().first_pulse + cutter_.pushed() + static_cast<std::uint64_t>(missed_);
    if (capture.time) {
        pulse.time =
            capture.time->after(in_pulses(static_cast<double>(begin - capture.start)) * axes().pri);
    }
    pulse.frequency = follows_tuning_ && carrier_of(capture) ? capture.frequency : axes().carrier;
    return pulse;
}

void DetectionJob::search(const std::byte* pulses, const std::deque<Interval>& intervals,
                          std::size_t from, std::size_t count, bool with_maps, const Take& take) {
    const std::size_t rows = axes().pulses + (count - 1) * step_;
    if (channels_ > 1) {
        planes_.resize(rows * samples_ * channels_ * sample_bytes_);
        transpose(pulses, rows * samples_, channels_, sample_bytes_, planes_.data(),
                  rows * samples_);
        pulses = planes_.data();
    }
    const std::size_t cells = with_maps ? axes().pulses * axes().bins : 0;
    maps_.resize(chain_.maps_per_interval() * count * cells);
    for (MapReport& report :
         chain_(pulses, rows, with_maps ? maps_.data() : nullptr, intervals[from].facts.index)) {
        const Interval& interval = intervals[from + report.interval];
        const auto map =
            std::span(maps_).subspan((report.channel * count + report.interval) * cells, cells);
        MapAxes tuned = axes();
        tuned.carrier = interval.facts.frequency;
        for (TargetDetection& target : report.targets) {
            target.velocity = std::isnan(target.doppler) ? NAN : tuned.velocity(target.doppler_bin);
        }
        report.interval = interval.number;
        maps_not_finite_ += report.lost_pulses > 0 ? 1 : 0;
        take(interval, report, map);
    }
}

void DetectionJob::run(bool with_maps, const Take& take,
                       const std::function<void(std::uint64_t)>& progress) {
    const std::size_t pulse_bytes = samples_ * channels_ * sample_bytes_;
    const std::size_t most =
        std::max<std::size_t>(1, piece_cells / (axes().pulses * samples_ * channels_));
    const std::size_t room = axes().pulses + (most - 1) * step_;
    check_host_memory("an interval of the recording", 2 * room * pulse_bytes);
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(room * pulse_bytes);

    for (bool ended = false; !ended;) {
        const std::uint64_t first = cutter_.first_waiting();
        const std::size_t held = cutter_.pushed() - first;
        // A slow pipe is searched as soon as it has filled one interval.
        const std::size_t wanted =
            std::clamp(reader_.ready(0) / samples_, axes().pulses - held, room - held) * samples_;
        const std::size_t got = reader_.read_native(buffer.get() + held * pulse_bytes, wanted);
        ended = got < wanted;
        loose_samples_ = got % samples_;

        std::deque<Interval> intervals;
        for (std::size_t pulse = 0; pulse < got / samples_; ++pulse) {
            const PulseFacts facts = next_facts();
            lost_pulses_ += facts.damaged ? 1 : 0;
            if (const auto interval = cutter_.push(facts)) {
                skipped_pulses_ += intervals.emplace_back(*interval).skipped_pulses;
            }
        }
        for (std::size_t from = 0, count = 0; from < intervals.size(); from += count) {
            count = even_run(intervals, from, step_, most);
            search(buffer.get() + (intervals[from].first - first) * pulse_bytes, intervals, from,
                   count, with_maps, take);
        }
        std::memmove(buffer.get(), buffer.get() + (cutter_.first_waiting() - first) * pulse_bytes,
                     (cutter_.pushed() - cutter_.first_waiting()) * pulse_bytes);
        progress(cutter_.pushed() * samples_);
    }
    cutter_.restart();
}

std::vector<std::string> DetectionJob::warnings() const {
    std::vector<std::string> warnings = reader_.warnings();
    const auto tell = [&](std::uint64_t count, std::string_view what) {
        if (count > 0) {
            warnings.push_back(fmt::format("{}: {}: {}", reader_.info().name, what, count));
        }
    };
    tell(lost_pulses_, "pulses that lost samples, as the lost_pulses column shows");
    tell(maps_not_finite_,
         "maps that lost NaN, infinite or out-of-range samples, as the lost_pulses column shows");
    tell(skipped_pulses_ + cutter_.skipped(),
         "pulses in no interval, for a gap, a retune or the end");
    tell(loose_samples_, "samples after the last whole pulse");
    return warnings;
}

} // namespace pulsecomp::io
