#include "ops/detect/stream.h"

#include "ops/compress/stream.h"
#include "runtime/ring_size.h"

namespace pulsecomp {
namespace {

using backend::MapOperation;

constexpr std::size_t map_slots = 3;
/// A batch's input: enough that its time on the link hides the driver calls for the next.
constexpr std::size_t map_batch_bytes = 8UZ << 20;
constexpr std::size_t map_batch_cells = 1UZ << 21;
/// Each map's report has room for every detection that it may keep.
constexpr std::size_t most_batch_maps = 128;

std::size_t intervals_for_batch(const MapDesign& design) {
    const std::size_t bytes = design.interval_samples() * size_of(design.options().input_format);
    const std::size_t cells = design.groups() * design.axes().pulses * design.axes().bins;
    return std::max(1UZ, std::min({map_batch_bytes / bytes, map_batch_cells / cells,
                                   most_batch_maps / design.groups()}));
}

/// Tells a batch of `count` intervals, from `first` on, each pulse's place in a cycle of
/// references.
void number_pulses(const MapOperation& operation, const Interval& first, std::size_t count,
                   backend::Batch& batch) {
    const std::size_t period = operation.compress.taps.period();
    const std::size_t pulses = operation.doppler.pulses_in(count);
    if (period > 1) {
        auto* places = batch[backend::port::cycle_index].make_table<std::uint32_t>(1, pulses);
        for (std::size_t n = 0; n < pulses; ++n) {
            places[n] = static_cast<std::uint32_t>((first.facts.index + n * first.stride) % period);
        }
    }
}

} // namespace

MapCutter::MapCutter(const Reference& reference, std::size_t samples_per_pulse, std::size_t pulses,
                     double sample_rate, double pri, const DopplerOptions& doppler,
                     const Options& options)
    : design_(samples_per_pulse, pulses, sample_rate, pri, doppler, options),
      batch_intervals_(intervals_for_batch(design_)), cutter_(pulses, design_.step()),
      spacing_(pulses, pri) {
    layout_.input_item_bytes.assign(options.channels, design_.pulse_bytes());
    layout_.outputs = design_.groups();
    layout_.pulse_step = design_.step();
    layout_.output_item_bytes = pulses * design_.axes().bins * sizeof(float);
    layout_.output_ring = (map_slots + 1) * batch_intervals_;
    // A ring never fills its last item.
    layout_.input_ring = pulses + (layout_.output_ring - 1) * design_.step() + 1;
    check_ring("input", options.channels, layout_.input_ring, design_.pulse_bytes(),
               samples_per_pulse);
    if (const Live* live = reference.live()) {
        live_tuner_.emplace(design_, *live, false);
        layout_.input_item_bytes.push_back(live_tuner_->row_bytes());
        check_ring("reference", 1, layout_.input_ring, live_tuner_->row_bytes(), live->length);
    }
}

backend::OperationPtr MapCutter::plan(MapTuningPtr tuning) const {
    return design_.plan(std::move(tuning), batch_intervals_, map_slots, true);
}

backend::OperationPtr MapCutter::plan(const Reference& reference) {
    check_live_input(live_tuner_ ? std::optional(live_tuner_->live()) : std::nullopt, reference,
                     design_.options());
    return plan(live_tuner_ ? live_tuner_->placeholder() : design_.tune(*reference.filter()));
}

void MapCutter::start(bool resume) {
    submitted_ = 0;
    finished_.clear();
    released_.clear();
    ended_ = false;
    if (!resume) {
        consumed_ = lost_counted_ = 0;
        cutter_ = IntervalCutter(design_.axes().pulses, design_.step(), unmapped_index_);
        spacing_ = SpacingCheck(design_.axes().pulses, design_.axes().pri);
        intervals_.clear();
        if (live_tuner_) {
            live_tuner_->screen().restart();
        }
    }
}

std::size_t MapCutter::ready(const backend::Operation& /*operation*/, StreamBuffers& buffers,
                             StreamBuffers::Input input) {
    while (cutter_.pushed() < consumed_ + input.items && spacing_.refusal().empty()) {
        PulseFacts pulse = buffers.facts(cutter_.pushed() - consumed_);
        unmapped_index_ = unmapped_index_.value_or(pulse.index);
        spacing_.screen(pulse);
        if (auto interval = cutter_.push(pulse)) {
            interval->pri = spacing_.measure(*interval);
            if (interval->pri) {
                intervals_.push_back(*std::move(interval));
            }
        }
    }
    ended_ = input.ended;
    return intervals_.size() - submitted_;
}

/// No interval waits for others to fill its batch.
std::size_t MapCutter::input_for(const backend::Operation& /*operation*/,
                                 std::size_t /*outputs*/) const {
    return spacing_.refusal().empty() ? design_.axes().pulses : 1;
}

std::size_t MapCutter::full_batch(const backend::Operation& operation, std::size_t /*hop*/,
                                  std::size_t /*input_ring*/, std::size_t /*output_ring*/) const {
    return MapOperation::from(operation).doppler.intervals;
}

/// The first pulse, on one input, of the next interval to be submitted.
const std::byte* MapCutter::next_item(const Source& source, std::size_t input) const {
    return static_cast<const std::byte*>(source.in[input]) +
           (intervals_[submitted_].first - consumed_) * layout_.input_item_bytes[input];
}

backend::OperationPtr MapCutter::adapt(const backend::Operation& operation, const Source& source) {
    if (!live_tuner_) {
        return nullptr;
    }
    const MapOperation& current = MapOperation::from(operation);
    tuned_intervals_ = live_tuner_->follow(
        next_item(source, design_.options().channels), intervals_[submitted_].first,
        even_run(intervals_, submitted_, design_.step(), current.doppler.intervals), std::nullopt);
    return live_tuner_->tuning() == current.tuning ? nullptr : plan(live_tuner_->tuning());
}

StreamCutter::Cut MapCutter::cut(const backend::Operation& operation, const Source& source,
                                 std::size_t most, std::span<void* const> out,
                                 backend::Batch& batch) {
    const std::size_t count =
        even_run(intervals_, submitted_, design_.step(), std::min(most, tuned_intervals_));
    std::vector<const void*> channels;
    while (channels.size() < design_.options().channels) {
        channels.push_back(next_item(source, channels.size()));
    }
    const Interval& first = intervals_[submitted_];
    MapDesign::Input input{.channels = channels, .first_pulse = first.facts.index};
    if (live_tuner_) {
        input.references = next_item(source, channels.size());
        input.misfires = live_tuner_->screen().misfires();
        input.first_row = first.first;
        live_tuner_->pass(count);
    }
    design_.describe(MapOperation::from(operation), input, count, batch);
    number_pulses(MapOperation::from(operation), first, count, batch);
    batch[backend::port::maps].parts.assign_range(out);
    submitted_ += count;
    return {count, count * design_.interval_samples()};
}

void MapCutter::take(const backend::Operation& operation, const backend::Batch& batch,
                     Monitor& monitor) {
    const MapOperation& planned = MapOperation::from(operation);
    const std::size_t count = planned.doppler.intervals_in(batch);
    const std::uint64_t first = intervals_[finished_.size()].first;
    if (const std::uint64_t end = first + planned.doppler.pulses_in(count);
        live_tuner_ && end > lost_counted_) {
        monitor.count_lost_pulses(
            count_lost(batch, std::max(first, lost_counted_) - first, end - first));
        lost_counted_ = end;
    }
    for (std::size_t number = 0; number < count; ++number) {
        const Interval& interval = intervals_[finished_.size()];
        MapAxes axes = design_.axes_for(interval.facts);
        axes.pri = interval.pri.value_or(axes.pri);
        finished_.push_back(
            {interval, axes, design_.read(planned, batch, number, axes, interval.damaged)});
        for (MapReport& report : finished_.back().reports) {
            report.interval = interval.number;
        }
        if (live_tuner_ && planned.tuning == live_tuner_->tuning()) {
            live_tuner_->advise(finished_.back().reports);
        }
    }
}

std::size_t MapCutter::release(const backend::Operation& /*operation*/, std::size_t outputs,
                               std::span<const void* const> /*in*/) {
    released_.clear();
    if (intervals_.empty() && !spacing_.refusal().empty()) {
        throw std::runtime_error(spacing_.refusal());
    }
    while (released_.size() < outputs) {
        Finished& done = released_.emplace_back(std::move(finished_.front()));
        done.offset = done.interval.first - consumed_;
        unmapped_index_ = done.interval.facts.index + design_.axes().pulses * done.interval.stride;
        finished_.pop_front();
        intervals_.pop_front();
    }
    submitted_ -= outputs;
    if (ended_ && intervals_.empty()) {
        cutter_.restart();
        spacing_.finish();
    }
    // The scheduler calls again, for the refusal, only while some input is left.
    const std::uint64_t waiting = spacing_.refusal().empty() ? cutter_.first_waiting() : consumed_;
    const std::uint64_t needed = intervals_.empty() ? waiting : intervals_.front().first;
    if (live_tuner_) {
        live_tuner_->screen().forget_before(needed);
    }
    return needed - std::exchange(consumed_, needed);
}

} // namespace pulsecomp
