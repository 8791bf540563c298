#include "jobs/recording_job.h"

#include "io/non_finite.h"
#include "io/transpose.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>
#include <utility>

namespace pulsecomp::io {
namespace {

/// Output values in a piece, over all channels.
constexpr std::size_t piece_values = std::size_t{1} << 20;
/// A pipe is live, so its output should not wait long for a piece to fill.
constexpr std::size_t live_piece_values = std::size_t{1} << 18;

Options options_for(const RecordingReader& reader, Options options, bool pulses) {
    options.input_format = reader.format();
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

RecordingJob::RecordingJob(RecordingReader& reader, const Filter& reference, Options options,
                           std::optional<std::size_t> samples_per_pulse)
    : reader_(reader), samples_per_pulse_(samples_per_pulse), gate_(options.gate),
      channels_(reader.info().channels), bank_(reference.bank), presum_(options.presum),
      input_item_(size_of(reader.format())), output_item_(size_of(options.output)),
      compressor_(reference, options_for(reader, options, samples_per_pulse.has_value())) {
    if (options.calibration.size() > 1 && options.calibration.size() != channels_) {
        throw std::invalid_argument(
            fmt::format("the calibration has {} channels, but the recording has {}",
                        options.calibration.size(), channels_));
    }
    const auto samples = reader.info().samples;
    const std::size_t budget = (samples ? piece_values : live_piece_values) / output_channels();
    if (samples_per_pulse) {
        reader.align_pulses(*samples_per_pulse, reference.cycle);
        compressor_.bins({*samples_per_pulse, presum_, channels_}); // Checks the gate.
        const std::size_t group = *samples_per_pulse * presum_;
        piece_samples_ = group * std::max<std::size_t>(1, budget / group);
    } else if (presum_ > 1 || reference.cycle > 1) {
        throw std::invalid_argument(
            fmt::format("{} needs --samples-per-pulse",
                        presum_ > 1 ? "--presum" : "a reference that changes from pulse to pulse"));
    } else {
        check_stream_gate(gate_, samples);
        const std::size_t overlap = compressor_.look_behind() + compressor_.look_ahead();
        piece_samples_ = std::max({budget, 3 * overlap, std::size_t{4096}});
    }
    if (const auto total = reader.info().samples) {
        // A short recording needs no more room than it has samples, and one to find its end.
        piece_samples_ = std::min<std::uint64_t>(piece_samples_, *total + 1);
        compressor_.expect(*total * output_channels());
    }
    check_host_memory("a piece of the recording",
                      piece_samples_ * channels_ * (4 * input_item_ + 3 * bank_ * output_item_));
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
    const std::uint64_t samples = reader_.info().samples.value_or(0);
    return output_index(samples - samples % (samples_per_pulse_.value_or(1) * presum_));
}

std::vector<std::string> RecordingJob::warnings() const {
    std::vector<std::string> warnings = reader_.warnings();
    const std::size_t length = samples_per_pulse_.value_or(1);
    if (const std::uint64_t left = samples_read_ % length; left > 0) {
        warnings.push_back(fmt::format("{}: it ends in mid-pulse: its last {} samples were left",
                                       reader_.info().name, left));
    }
    if (const std::uint64_t left = samples_read_ / length % presum_; left > 0) {
        warnings.push_back(fmt::format("{}: its last {} pulses make no sum of {}, and were left",
                                       reader_.info().name, left, presum_));
    }
    if (non_finite_samples_ > 0) {
        const std::string pulses = bins() ? fmt::format(", in {} of {} pulses", spoiled_pulses_,
                                                        samples_written_ / *bins())
                                          : "";
        warnings.push_back(fmt::format(
            "{}: {} of its samples {} NaN or infinite, which spoiled {} of {} output values{}; set "
            "them to zero to keep the rest",
            reader_.info().name, non_finite_samples_, non_finite_samples_ == 1 ? "is" : "are",
            spoiled_values_, samples_written_ * output_channels(), pulses));
    }
    return warnings;
}

void RecordingJob::read_into(Piece& piece, std::size_t count) {
    const std::size_t frame = channels_ * input_item_;
    piece.interleaved.resize((piece.held + count) * frame);
    const std::size_t got =
        reader_.read_native(piece.interleaved.data() + piece.held * frame, count);
    piece.held += got;
    piece.fresh = got;
    piece.last = got < count;
    samples_read_ += got;
}

void RecordingJob::read_pulses(Piece& piece) {
    const std::size_t length = *samples_per_pulse_;
    const std::uint64_t first_pulse = reader_.info().first_pulse + samples_read_ / length;
    piece.held = 0;
    read_into(piece, piece_samples_);
    piece.shape = {length, piece.held / (length * presum_) * presum_, channels_, first_pulse};
}

void RecordingJob::read_stream(Piece& piece, const Piece& previous) {
    const std::size_t frame = channels_ * input_item_;
    const std::size_t ahead = compressor_.look_ahead();
    piece.held = std::min(previous.held, compressor_.look_behind() + ahead);
    piece.interleaved.resize(std::max(piece.interleaved.size(), piece.held * frame));
    std::copy_n(previous.interleaved.data() + (previous.held - piece.held) * frame,
                piece.held * frame, piece.interleaved.data());
    // The first piece reads the look-ahead too, so that all but the last have as many outputs.
    read_into(piece, piece_samples_ + (samples_read_ == 0 ? ahead : 0));

    const std::uint64_t first = samples_read_ - piece.held;
    std::uint64_t start = std::exchange(stream_done_, samples_read_ - (piece.last ? 0 : ahead));
    std::uint64_t stop = stream_done_;
    if (gate_) {
        start = std::max<std::uint64_t>(start, gate_->start);
        stop = std::min<std::uint64_t>(stop, gate_->stop);
    }
    piece.shape = {piece.held, start < stop ? 1U : 0U, channels_, 0,
                   Gate{start - first, stop - first}};
}

void RecordingJob::read_piece(Piece& piece, const Piece& previous) {
    if (samples_per_pulse_) {
        read_pulses(piece);
    } else {
        read_stream(piece, previous);
    }
    if (channels_ > 1) {
        const std::size_t samples = piece.shape.samples * piece.shape.pulses;
        piece.parted.resize(samples * channels_ * input_item_);
        transpose(piece.interleaved.data(), samples, channels_, input_item_, piece.parted.data(),
                  samples);
    }
}

void RecordingJob::count_spoiled(const Piece& piece, const std::vector<std::byte>& output) {
    if (reader_.format() != InputFormat::cf32 && reader_.format() != InputFormat::rf32) {
        return;
    }
    const auto in_last = [&](std::size_t samples) {
        return count_non_finite(piece.interleaved.data() +
                                    (piece.held - samples) * channels_ * input_item_,
                                samples * channels_, input_item_ / sizeof(float));
    };
    if (in_last(piece.held) == 0) {
        return;
    }
    non_finite_samples_ += in_last(piece.fresh);
    const std::size_t pulses = piece.shape.pulses / presum_;
    for (std::size_t pulse = 0; pulse < pulses; ++pulse) {
        const std::size_t row = output.size() / (channels_ * pulses);
        const std::uint64_t before = spoiled_values_;
        for (std::size_t channel = 0; channel < channels_; ++channel) {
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
        transpose(values.data(), channels_, count, output_item_, interleaved_output_.data(),
                  channels_);
    } else {
        for (std::size_t line = 0; line < channels_ * pulses; ++line) {
            const std::size_t to =
                line % pulses * channels_ * row + line / pulses * bank_ * output_item_;
            transpose(values.data() + line * row, bank_, bins, output_item_,
                      interleaved_output_.data() + to, output_channels());
        }
    }
    sink(interleaved_output_.data(), count);
}

void RecordingJob::run(const Sink& sink, const Observer& observer) {
    std::array<Piece, 2> pieces;
    std::array<std::vector<std::byte>, 2> outputs;
    std::future<void> reading;
    std::future<void> delivering;
    const auto wait_for = [](std::future<void>& work) {
        if (work.valid()) {
            work.get();
        }
    };

    read_piece(pieces[0], pieces[1]);
    for (std::size_t turn = 0;; turn ^= 1) {
        const Piece& piece = pieces[turn];
        const std::uint64_t samples = samples_read_;
        if (!piece.last) {
            reading = std::async(std::launch::async,
                                 [&, turn] { read_piece(pieces[turn ^ 1], pieces[turn]); });
        }
        std::vector<std::byte>& output = outputs[turn];
        if (piece.shape.pulses > 0) {
            output.resize(compressor_.output_count(piece.shape) * output_item_);
            compressor_((channels_ > 1 ? piece.parted : piece.interleaved).data(), piece.shape,
                        output.data());
        }
        count_spoiled(piece, output);
        wait_for(delivering);
        if (piece.shape.pulses > 0) {
            delivering =
                std::async(std::launch::async, [this, &sink, &output, shape = piece.shape] {
                    deliver(sink, output, shape);
                });
        }
        observer(samples);
        if (piece.last) {
            break;
        }
        wait_for(reading);
    }
    wait_for(delivering);
    if (!samples_per_pulse_) {
        check_stream_gate(gate_, samples_read_);
    }
}

} // namespace pulsecomp::io
