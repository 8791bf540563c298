#include "jobs/recording_loop.h"

#include "io/transpose.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>
#include <utility>

namespace pulsecomp::io {
namespace {

/// Memory that is not cleared, so that the pages which a short recording never reaches cost
/// nothing.
class PieceMemory {
public:
    /// Returns room for `bytes`. What it held before may be lost.
    std::byte* reserve(std::size_t bytes) {
        if (bytes > size_) {
            bytes_.reset();
            bytes_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
            size_ = bytes;
        }
        return bytes_.get();
    }

private:
    std::unique_ptr<std::byte[]> bytes_;
    std::size_t size_ = 0;
};

} // namespace

/// A piece with its plan and its memory. One slot is loaded while the other is processed.
struct RecordingLoop::Slot {
    Piece piece;
    Plan plan;
    PieceMemory interleaved;
    PieceMemory separated;
    PieceMemory references;
};

RecordingLoop::RecordingLoop(RecordingReader& reader, std::optional<std::size_t> samples_per_pulse,
                             const RecordingReference& reference, Options options)
    : reader_(reader), read_(std::bind_front(&RecordingReader::read_native, &reader)),
      pulse_samples_(samples_per_pulse.value_or(1)), sample_bytes_(size_of(reader.format())),
      reference_(Live()), options_(std::move(options)) {
    if (const auto* const channel = std::get_if<ReferenceChannel>(&reference)) {
        reference_ = rows_.emplace(*channel, reader, samples_per_pulse, options_.normalize).live();
    } else {
        reference_ = std::get<Filter>(reference);
    }
    options_.input_format = reader.format();
    std::vector<ChannelResponse>& calibration = options_.calibration;
    if (rows_ && calibration.size() == info().channels) {
        calibration = rows_->relative(calibration);
    }
    if (calibration.size() > 1 && calibration.size() != channels()) {
        throw std::invalid_argument(
            fmt::format("the calibration has {} channels, but the recording has {}",
                        calibration.size(), info().channels));
    }
}

void RecordingLoop::load(Slot& slot, const Slot& previous, const Planner& planner) {
    const auto [overlap, least, most] = previous.plan.next;
    const std::size_t frame = info().channels * sample_bytes_;
    std::byte* const samples = slot.interleaved.reserve((overlap + most) * frame);
    std::copy_n(previous.piece.interleaved + (previous.piece.samples - overlap) * frame,
                overlap * frame, samples);
    const std::size_t arrived = least < most ? reader_.ready(0) : most;
    const std::size_t wanted = std::clamp(arrived - arrived % pulse_samples_, least, most);
    const std::size_t got = read_(samples + overlap * frame, wanted);
    slot.piece = {samples_read_ - overlap, overlap + got, overlap, got < wanted, samples};
    samples_read_ += got;
    slot.plan = planner(slot.piece);
    separate_channels(slot);
}

void RecordingLoop::separate_channels(Slot& slot) {
    const std::size_t stored = info().channels;
    std::size_t total = 0;
    for (Batch& batch : slot.plan.batches) {
        batch.input = slot.piece.interleaved + batch.offset * stored * sample_bytes_;
        total += batch.samples;
    }
    if (stored == 1) {
        return;
    }
    std::byte* next = slot.separated.reserve(total * stored * sample_bytes_);
    std::byte* rows =
        rows_ ? slot.references.reserve(total / pulse_samples_ * rows_->row_bytes()) : nullptr;
    for (Batch& batch : slot.plan.batches) {
        const std::byte* const interleaved = std::exchange(batch.input, next);
        std::vector<void*> planes(stored);
        for (void*& plane : planes) {
            plane = std::exchange(next, next + batch.samples * sample_bytes_);
        }
        // The reference channel takes the last plane, so that the others are one dense array.
        const auto* const sent = static_cast<const std::byte*>(planes.back());
        if (rows_) {
            std::rotate(planes.begin() + static_cast<std::ptrdiff_t>(rows_->channel()),
                        planes.end() - 1, planes.end());
        }
        part_channels(interleaved, batch.samples, stored, sample_bytes_, planes);
        if (rows_) {
            batch.references = {rows, batch.samples / pulse_samples_};
            rows_->extract(sent, batch.references.rows, rows);
            rows += batch.references.rows * rows_->row_bytes();
        }
    }
}

void RecordingLoop::run(Demand first, const Planner& planner, const Progress& progress) {
    std::array<Slot, 2> slots;
    slots[1].plan.next = first;
    load(slots[0], slots[1], planner);
    for (std::size_t current = 0;; current ^= 1) {
        const Slot& slot = slots[current];
        std::future<void> loading;
        if (!slot.piece.last) {
            // A job that follows a slow pipe reads ahead only what has arrived. A thread that
            // waited on a silent pipe would hold back the report of an error.
            const Demand& next = slot.plan.next;
            const bool ahead = next.least == next.most || reader_.ready(0) >= next.least;
            loading = std::async(ahead ? std::launch::async : std::launch::deferred, [&, current] {
                load(slots[current ^ 1], slots[current], planner);
            });
        }
        slot.plan.process(slot.plan.batches);
        progress(slot.piece.first + slot.piece.samples);
        if (slot.piece.last) {
            return;
        }
        loading.get();
    }
}

std::vector<std::string> RecordingLoop::warnings() const {
    std::vector<std::string> warnings = reader_.warnings();
    if (const std::uint64_t left = samples_read_ % pulse_samples_; left > 0) {
        warnings.push_back(fmt::format("{}: it ends in mid-pulse: its last {} samples were left",
                                       info().name, left));
    }
    if (rows_) {
        warnings.append_range(rows_->warnings(info()));
    }
    return warnings;
}

} // namespace pulsecomp::io
