#include "jobs/detection_job.h"

#include "io/pulse_runs.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <cmath>
#include <set>

namespace pulsecomp::io {
namespace {

/// Cells in the maps of one piece of the recording, unless one interval has more.
constexpr std::size_t piece_cells = std::size_t{1} << 23;

std::optional<double> carrier_of(const Capture& capture) {
    return capture.frequency > 0 ? capture.frequency : std::nullopt;
}

/// A real reference would leave real output, in which closing and receding targets look alike.
RecordingReference with_phase(RecordingReference reference, const RecordingReader& reader) {
    if (auto* const channel = std::get_if<ReferenceChannel>(&reference)) {
        channel->analytic = channel->analytic || holds_real_samples(reader);
        channel->warns_of_misfires = false; // The detector loses their pulses.
    }
    return reference;
}

PulseDoppler chain_for(const RecordingLoop& loop, std::size_t samples, std::size_t pulses,
                       double sample_rate, double pri, DopplerOptions doppler) {
    Options options = loop.options();
    options.channels = loop.channels();
    doppler.carrier = doppler.carrier ? doppler.carrier : carrier_of(loop.info().captures[0]);
    return {loop.reference(), samples, pulses, sample_rate, pri, doppler, options};
}

} // namespace

DetectionJob::DetectionJob(RecordingReader& reader, RecordingReference reference,
                           std::size_t samples_per_pulse, std::size_t pulses, double sample_rate,
                           double pri, DopplerOptions doppler, Options options,
                           const std::optional<PulseTiming>& framing)
    : loop_(reader, samples_per_pulse, with_phase(reference, reader), std::move(options)),
      samples_(samples_per_pulse), step_(pulses - doppler.overlap),
      follows_tuning_(!doppler.carrier), start_delay_(doppler.t0),
      framed_delay_(framing ? framing->start_delay : 0),
      chain_(chain_for(loop_, samples_per_pulse, pulses, sample_rate, pri, std::move(doppler))),
      axes_(chain_.axes()), cutter_(pulses, step_) {
    if (framing) {
        framer_.emplace(reader, samples_per_pulse, *framing,
                        std::get_if<ReferenceChannel>(&reference));
        loop_.read_with(std::bind_front(&StreamFramer::read, &*framer_));
    } else if (reader.info().runs.empty()) {
        loop_.align_pulses();
    }
    if (framing || !reader.info().runs.empty()) {
        spacing_.emplace(pulses, pri);
    }
    chain_.expect(reader.info().samples.value_or(0) * loop_.channels());
}

PulseFacts DetectionJob::next_facts() {
    if (!spacing_) {
        return facts_from_captures();
    }
    PulseFacts pulse = framer_ ? framer_->next_facts() : facts_from_runs();
    pulse.t0 -= framed_delay_;
    pulse.frequency = pulse.frequency > 0 ? pulse.frequency : std::nullopt;
    // A retune turns the phase of every echo.
    pulse.uneven |= last_.frequency && last_.frequency != pulse.frequency;
    last_ = pulse;
    pulse.frequency = follows_tuning_ ? pulse.frequency : axes().carrier;
    spacing_->screen(pulse);
    return pulse;
}

PulseFacts DetectionJob::facts_from_runs() {
    const RecordingInfo& info = loop_.info();
    const PulseRun& first = info.runs[0];
    const PulseRun run = info.pulse(cutter_.pushed());
    PulseFacts pulse = facts_of(run);
    pulse.break_reason = {};
    if (!run.time) {
        const auto intervals = static_cast<std::int64_t>(pulse.index - last_.index);
        pulse.time = last_.time.after(static_cast<double>(intervals) * axes().pri);
    }
    // The first pulse has the job's own delay and rate, which the user may have overruled.
    pulse.t0 -= first.t0.value_or(0);
    const double faster =
        run.sample_rate && first.sample_rate ? *run.sample_rate / *first.sample_rate : 1;
    pulse.sample_rate = axes().sample_rate * faster;
    return pulse;
}

PulseFacts DetectionJob::facts_from_captures() {
    const std::vector<Capture>& captures = loop_.info().captures;
    const std::uint64_t begin = cutter_.pushed() * samples_;
    const double interval =
        loop_.info().continuous ? static_cast<double>(samples_) : axes().pri * axes().sample_rate;
    const auto in_pulses = [&](double samples) { return samples / static_cast<double>(samples_); };
    const auto filled_from = [&](std::size_t n) { return captures[n].start - captures[n].filled; };
    PulseFacts pulse{.sample_rate = axes().sample_rate};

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
    pulse.index = loop_.info().first_pulse + cutter_.pushed() + static_cast<std::uint64_t>(missed_);
    if (capture.time) {
        pulse.time =
            capture.time->after(in_pulses(static_cast<double>(begin - capture.start)) * axes().pri);
    }
    pulse.frequency = follows_tuning_ && carrier_of(capture) ? capture.frequency : axes().carrier;
    return pulse;
}

std::deque<Interval> DetectionJob::cut(const RecordingLoop::Piece& piece) {
    std::deque<Interval> intervals;
    while (cutter_.pushed() < (piece.first + piece.samples) / samples_) {
        const PulseFacts facts = next_facts();
        lost_pulses_ += facts.damaged ? 1 : 0;
        if (auto interval = cutter_.push(facts)) {
            interval->pri = spacing_ ? spacing_->measure(*interval) : std::nullopt;
            skipped_pulses_ += intervals.emplace_back(*std::move(interval)).skipped_pulses;
        }
        if (spacing_ && !spacing_->refusal().empty()) {
            throw std::invalid_argument(
                fmt::format("{}: {}", loop_.info().name, spacing_->refusal()));
        }
    }
    return intervals;
}

void DetectionJob::locate(const Interval& interval, MapReport& report) const {
    MapAxes own = axes();
    own.carrier = interval.facts.frequency;
    own.pri = interval.pri.value_or(own.pri);
    const double stretch = axes().sample_rate / interval.facts.sample_rate;
    const double metres_a_second = own.wave_speed / 2;
    for (TargetDetection& target : report.targets) {
        const double past_start = target.range - metres_a_second * start_delay_;
        target.range += past_start * (stretch - 1) + metres_a_second * interval.facts.t0;
        if (!std::isnan(target.doppler)) {
            target.doppler = own.doppler(target.doppler_bin);
            target.velocity = own.velocity(target.doppler_bin);
        }
    }
}

std::size_t DetectionJob::search(const RecordingLoop::Batch& batch,
                                 const std::deque<Interval>& intervals, std::size_t from,
                                 bool with_maps, const Take& take) {
    if (const std::size_t period = loop_.reference().period();
        (intervals[from].stride - 1) % period != 0) {
        throw std::invalid_argument(
            fmt::format("{} holds one pulse in {}, so a reference that changes from pulse to pulse "
                        "needs recording_source and pulse_doppler",
                        loop_.info().name, intervals[from].stride));
    }
    const std::size_t rows = batch.samples / samples_;
    const std::size_t count = chain_.intervals(rows);
    const std::size_t cells = with_maps ? axes().pulses * axes().bins : 0;
    maps_.resize(chain_.maps_per_interval() * count * cells);
    std::set<std::size_t> damaged;
    for (std::size_t n = 0; n < count; ++n) {
        for (const std::size_t pulse : intervals[from + n].damaged) {
            damaged.insert(n * step_ + pulse);
        }
    }
    for (MapReport& report :
         chain_(batch.input, rows, with_maps ? maps_.data() : nullptr, intervals[from].facts.index,
                batch.references, std::vector(std::from_range, damaged))) {
        const Interval& interval = intervals[from + report.interval];
        const auto map =
            std::span(maps_).subspan((report.channel * count + report.interval) * cells, cells);
        locate(interval, report);
        report.interval = interval.number;
        maps_with_losses_ += report.lost_pulses > 0 ? 1 : 0;
        found_usable_pulse_ = found_usable_pulse_ || report.lost_pulses < axes().pulses;
        advice_ = advice_.empty() ? report.advice : advice_;
        take(interval, report, map);
    }
    return count;
}

void DetectionJob::run(bool with_maps, const Take& take, const RecordingLoop::Progress& progress) {
    const std::size_t pulse_values = samples_ * loop_.info().channels;
    const std::size_t most = std::max<std::size_t>(1, piece_cells / (axes().pulses * pulse_values));
    const auto samples_in = [&](std::size_t intervals) {
        return (axes().pulses + (intervals - 1) * step_) * samples_;
    };
    // There are two pieces, and a separated copy of each if there are several channels.
    check_host_memory("an interval of the recording", (loop_.info().channels > 1 ? 4 : 2) *
                                                          samples_in(most) * loop_.info().channels *
                                                          size_of(loop_.options().input_format));
    // A slow pipe is searched as soon as it has filled one interval.
    const auto demand = [&] {
        const std::size_t waiting = (cutter_.pushed() - cutter_.first_waiting()) * samples_;
        return RecordingLoop::Demand{waiting, samples_in(1) - waiting, samples_in(most) - waiting};
    };
    const auto plan = [&](const RecordingLoop::Piece& piece) {
        std::deque<Interval> intervals = cut(piece);
        std::vector<RecordingLoop::Batch> batches;
        for (std::size_t from = 0, count = 0; from < intervals.size(); from += count) {
            count = even_run(intervals, from, step_, most);
            batches.push_back({intervals[from].first * samples_ - piece.first, samples_in(count)});
        }
        auto process = [&, intervals = std::move(intervals)](auto loaded) {
            std::size_t from = 0;
            for (const RecordingLoop::Batch& batch : loaded) {
                from += search(batch, intervals, from, with_maps, take);
            }
        };
        return RecordingLoop::Plan{std::move(batches), std::move(process), demand()};
    };
    // A framer passes over what lies between its windows.
    const double read_for_each =
        framer_ ? axes().pri * axes().sample_rate / static_cast<double>(samples_) : 1;
    loop_.run(demand(), plan, [&](std::uint64_t samples) {
        progress(static_cast<std::uint64_t>(static_cast<double>(samples) * read_for_each));
    });
    cutter_.restart();
}

std::vector<std::string> DetectionJob::warnings() const {
    std::vector<std::string> warnings = loop_.warnings();
    const auto tell = [&](std::uint64_t count, std::string_view what) {
        if (count > 0) {
            warnings.push_back(fmt::format("{}: {}: {}", loop_.info().name, what, count));
        }
    };
    if (!advice_.empty()) {
        warnings.push_back(fmt::format("{}: {}", loop_.info().name, advice_));
    }
    tell(lost_pulses_, "pulses that lost samples, as the lost_pulses column shows");
    tell(maps_with_losses_,
         fmt::format("maps that lost {}NaN, infinite or out-of-range samples, as the lost_pulses "
                     "column shows",
                     loop_.reference().live() != nullptr
                         ? "pulses to a misfire or an all-zero or non-finite reference, or lost "
                         : ""));
    tell(skipped_pulses_ + cutter_.skipped(),
         "pulses in no interval, for a gap, a retune or the end");
    return warnings;
}

} // namespace pulsecomp::io
