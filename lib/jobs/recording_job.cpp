#include "jobs/recording_job.h"

#include "io/layout.h"
#include "io/non_finite.h"
#include "io/transpose.h"
#include "ops/compress/taps.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <utility>

namespace pulsecomp::io {
namespace {

/// Output values in a piece, over all channels.
constexpr std::size_t piece_values = std::size_t{1} << 20;
/// A pipe is live, so its output should not wait long for a piece to fill.
constexpr std::size_t live_piece_values = std::size_t{1} << 18;

/// A stream's gate counts from the recording's start, so each piece gets a gate of its own.
Options options_for(Options options, bool pulses) {
    options.validate();
    if (!pulses) {
        options.gate.reset();
    }
    return options;
}

void check_stream_gate(const std::optional<Gate>& gate, std::optional<std::uint64_t> samples) {
    if (gate && samples && gate->stop > *samples) {
        throw std::invalid_argument(fmt::format(
            "the gate stops at {}, but the recording has {} samples", gate->stop, *samples));
    }
}

} // namespace

RecordingJob::RecordingJob(RecordingReader& reader, const RecordingReference& reference,
                           const Options& options, std::optional<std::size_t> samples_per_pulse)
    : loop_(reader, samples_per_pulse, reference, options), samples_per_pulse_(samples_per_pulse),
      gate_(options.gate), bank_(loop_.reference().bank()), presum_(options.presum),
      output_item_(size_of(options.output)),
      compressor_(loop_.reference(), options_for(loop_.options(), samples_per_pulse.has_value())) {
    if (samples_per_pulse) {
        loop_.align_pulses();
    }
    const auto samples = reader.info().samples;
    const std::size_t budget = (samples ? piece_values : live_piece_values) / output_channels();
    if (samples_per_pulse) {
        checked_gate(gate_, *samples_per_pulse);
        const std::size_t group = *samples_per_pulse * presum_;
        piece_samples_ = group * std::max<std::size_t>(1, budget / group);
    } else if (presum_ > 1 || loop_.reference().period() > 1) {
        throw std::invalid_argument(
            fmt::format("{} needs --samples-per-pulse",
                        presum_ > 1 ? "--presum" : "a reference that changes from pulse to pulse"));
    } else {
        check_stream_gate(gate_, samples);
        look_ahead_ = compressor_.look_ahead();
        overlap_ = compressor_.look_behind() + look_ahead_;
        piece_samples_ = std::max({budget, 3 * overlap_, std::size_t{4096}});
    }
    if (samples) {
        // A short recording needs no more room than it has samples, and one to find its end.
        piece_samples_ = std::min<std::uint64_t>(piece_samples_, *samples + 1);
        compressor_.expect(*samples * output_channels());
    }
    check_host_memory("a piece of the recording",
                      piece_samples_ * reader.info().channels *
                          (4 * size_of(reader.format()) + 3 * bank_ * output_item_));
}

std::optional<std::size_t> RecordingJob::bins() const {
    return samples_per_pulse_ && gate_ ? gate_->stop - gate_->start : samples_per_pulse_;
}

std::uint64_t RecordingJob::output_index(std::uint64_t index) const {
    const auto gated = [&](std::uint64_t bin) {
        return gate_ ? std::clamp<std::uint64_t>(bin, gate_->start, gate_->stop) - gate_->start
                     : bin;
    };
    if (!samples_per_pulse_) {
        return gated(index);
    }
    // Only the first pulse of a sum places an index within it, or the order would not be kept.
    const std::uint64_t group = *samples_per_pulse_ * presum_;
    const std::uint64_t bin = gated(std::min<std::uint64_t>(index % group, *samples_per_pulse_));
    return index / group * *bins() + bin;
}

std::uint64_t RecordingJob::expected_output() const {
    const std::uint64_t samples = loop_.info().samples.value_or(0);
    return output_index(samples - samples % (samples_per_pulse_.value_or(1) * presum_));
}

std::vector<std::string> RecordingJob::warnings() const {
    std::vector<std::string> warnings = loop_.warnings();
    const std::size_t length = samples_per_pulse_.value_or(1);
    if (const std::uint64_t left = samples_read() / length % presum_; left > 0) {
        warnings.push_back(fmt::format("{}: its last {} pulses make no sum of {}, and were left",
                                       loop_.info().name, left, presum_));
    }
    const std::vector<PulseRun>& runs = loop_.info().runs;
    const auto tell_of = [&](std::string_view what, const auto& holds) {
        if (const auto run = std::ranges::find_if(runs, holds); run != runs.end()) {
            warnings.push_back(
                fmt::format("{}: from its pulse {} on, {}", loop_.info().name, run->first, what));
        }
    };
    tell_of("some pulses have zeros for samples that were lost",
            [](const PulseRun& run) { return run.missing_samples > 0; });
    tell_of("the range axis differs from the first pulse's, which the output states",
            [&](const PulseRun& run) {
                const double rate = runs[0].sample_rate.value_or(1);
                return !same_rate(run.sample_rate.value_or(1), rate) ||
                       std::abs(run.t0.value_or(0) - runs[0].t0.value_or(0)) * rate > 0.5;
            });
    tell_of("only one pulse in several was kept, so the references are out of turn",
            [&](const PulseRun& run) { return (run.index_step - 1) % reference().period() != 0; });
    if (const std::uint64_t lost = compressor_.lost_pulses(); lost > 0) {
        warnings.push_back(fmt::format(
            "{}: the reference channel is all zero or not finite in {} of {} pulses, which are "
            "lost and count as zeros",
            loop_.info().name, lost, pulses_used()));
    }
    if (non_finite_samples_ > 0) {
        const std::string pulses = bins() ? fmt::format(", in {} of {} pulses", spoiled_pulses_,
                                                        samples_written_ / *bins())
                                          : "";
        warnings.push_back(fmt::format(
            "{}: {} of its samples {} NaN or infinite, which spoiled {} of {} output values{}; set "
            "them to zero to keep the rest",
            loop_.info().name, non_finite_samples_, non_finite_samples_ == 1 ? "is" : "are",
            spoiled_values_, samples_written_ * output_channels(), pulses));
    }
    return warnings;
}

Shape RecordingJob::shape_of_pulses(const Piece& piece) const {
    const std::size_t length = *samples_per_pulse_;
    return {length, piece.samples / (length * presum_) * presum_, loop_.channels(),
            loop_.info().first_pulse + piece.first / length};
}

Shape RecordingJob::shape_of_stream(const Piece& piece) const {
    // The last outputs of a piece depend on samples that only the next piece holds.
    std::uint64_t start = piece.first + (piece.overlap > 0 ? piece.overlap - look_ahead_ : 0);
    std::uint64_t stop = piece.first + piece.samples - (piece.last ? 0 : look_ahead_);
    if (gate_) {
        start = std::max<std::uint64_t>(start, gate_->start);
        stop = std::min<std::uint64_t>(stop, gate_->stop);
    }
    return {piece.samples, start < stop ? 1U : 0U, loop_.channels(), 0,
            Gate{start - piece.first, stop - piece.first}};
}

void RecordingJob::count_spoiled(const Piece& piece, const RecordingLoop::Batch& batch,
                                 std::size_t pulses, const std::vector<std::byte>& output) {
    const InputFormat format = loop_.options().input_format;
    if (format != InputFormat::cf32 && format != InputFormat::rf32) {
        return;
    }
    // A reference channel's bad samples lose their pulses, and are counted that way. The batch
    // then holds just the other channels, and pulses have no overlap.
    const bool live = reference().live() != nullptr;
    const auto count_from = [&](std::size_t sample) {
        const std::size_t item = size_of(format);
        return count_non_finite(
            (live ? batch.input : piece.interleaved) + sample * loop_.channels() * item,
            ((live ? batch.samples : piece.samples) - sample) * loop_.channels(),
            item / sizeof(float));
    };
    if (count_from(0) == 0) {
        return;
    }
    non_finite_samples_ += count_from(piece.overlap);
    for (std::size_t pulse = 0; pulse < pulses; ++pulse) {
        const std::size_t row = output.size() / (loop_.channels() * pulses);
        const std::uint64_t before = spoiled_values_;
        for (std::size_t channel = 0; channel < loop_.channels(); ++channel) {
            spoiled_values_ += count_non_finite(&output[(channel * pulses + pulse) * row],
                                                row / output_item_, output_item_ / sizeof(float));
        }
        spoiled_pulses_ += spoiled_values_ > before ? 1 : 0;
    }
}

void RecordingJob::deliver(const Sink& sink, const std::vector<std::byte>& values,
                           const Shape& shape) {
    const std::size_t count = values.size() / output_item_ / output_channels();
    samples_written_ += count;
    if (output_channels() == 1) {
        return sink(values.data(), count);
    }
    // From [channels][pulses][bank][bins] to [pulses][bins][channels][bank].
    const std::size_t pulses = shape.pulses / presum_;
    const std::size_t bins = count / pulses;
    const std::size_t row = bank_ * bins * output_item_;
    interleaved_output_.resize(values.size());
    if (bank_ == 1) {
        transpose(values.data(), loop_.channels(), count, output_item_, interleaved_output_.data(),
                  loop_.channels());
    } else {
        for (std::size_t line = 0; line < loop_.channels() * pulses; ++line) {
            const std::size_t to =
                line % pulses * loop_.channels() * row + line / pulses * bank_ * output_item_;
            transpose(values.data() + line * row, bank_, bins, output_item_,
                      interleaved_output_.data() + to, output_channels());
        }
    }
    sink(interleaved_output_.data(), count);
}

void RecordingJob::run(const Sink& sink, const RecordingLoop::Progress& progress) {
    // One output is delivered while the compressor fills the other.
    std::vector<std::byte> output;
    std::vector<std::byte> outgoing;
    std::future<void> delivering;
    const auto finish_delivery = [&] {
        if (delivering.valid()) {
            delivering.get();
        }
    };
    const auto compress = [&](const Piece& piece, Shape shape, const RecordingLoop::Batch& batch) {
        shape.references = batch.references;
        if (shape.pulses > 0) {
            output.resize(compressor_.output_count(shape) * output_item_);
            compressor_(batch.input, shape, output.data());
        }
        count_spoiled(piece, batch, shape.pulses / presum_, output);
        finish_delivery();
        if (shape.pulses > 0) {
            std::swap(output, outgoing);
            delivering =
                std::async(std::launch::async, [&, shape] { deliver(sink, outgoing, shape); });
        }
    };
    const auto plan = [&](const Piece& piece) {
        const Shape shape = samples_per_pulse_ ? shape_of_pulses(piece) : shape_of_stream(piece);
        return RecordingLoop::Plan{
            {{0, shape.samples * shape.pulses}},
            [&compress, piece, shape](auto batches) { compress(piece, shape, batches[0]); },
            {std::min(piece.samples, overlap_), piece_samples_, piece_samples_}};
    };
    // The first piece reads the look-ahead too, so that all but the last have as many outputs.
    const std::size_t first = piece_samples_ + look_ahead_;
    loop_.run({0, first, first}, plan, progress);
    finish_delivery();
    if (!samples_per_pulse_) {
        check_stream_gate(gate_, samples_read());
    }
}

} // namespace pulsecomp::io
