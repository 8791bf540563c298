#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/output_file.h>
#include <pulsecomp/sample.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace pulsecomp {

struct WriteOptions {
    /// Whether the values are Samples or floats.
    bool complex = true;
    std::size_t channels = 1;
    std::optional<double> sample_rate;
    /// Gives a .npy file a row for each pulse.
    std::optional<std::size_t> samples_per_pulse;
    /// Stores a SHA-512 of the samples in SigMF metadata.
    bool checksum = false;
    Overwrite overwrite;
    /// Values to come in each channel, if that is known, so that their disk space is claimed first.
    std::uint64_t samples = 0;
    /// For SigMF alone: the values are of this type, and are stored so. It overrules `complex`.
    std::optional<InputFormat> format = std::nullopt;
};

/// Writes float32 values in the format that the name's extension asks for: a SigMF pair, .npy,
/// .wav, .csv or .txt, and otherwise raw. "-" is raw standard output. Nothing appears until
/// commit() or publish(). One thread at a time may call it.
class RecordingWriter {
public:
    RecordingWriter(const std::filesystem::path& path, const WriteOptions& options);
    ~RecordingWriter();
    RecordingWriter(const RecordingWriter&) = delete;
    RecordingWriter& operator=(const RecordingWriter&) = delete;

    /// Appends `count` values of each channel, interleaved as `[count][channels]`.
    void write(const void* values, std::size_t count);

    /// `metadata` is SigMF JSON for a SigMF pair to keep. The writer sets the fields that describe
    /// the data file, and declares the `pulsecomp` extension.
    void commit(const std::string& metadata = "{}");

    /// In place of commit(), makes a SigMF pair appear before its samples, with the global fields
    /// of `metadata`. From then on the pair holds all that write() has taken, however the process
    /// ends. A later call changes those fields. There must be no checksum.
    void publish(const std::string& metadata, std::optional<double> sample_rate);
    /// Adds a capture to a published pair, or replaces its last. `capture` is a JSON object of up
    /// to 2 KiB. The next write() stores it, ahead of the samples.
    void set_capture(std::size_t number, const std::string& capture);
    /// Tidies a published pair: a write that failed is cut back to whole pulses, and both files
    /// give up their spare room. Writing may go on afterwards.
    void settle();

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

/// Stores a reference for read_reference(). Only SigMF can hold a bank, cycle or designed filter.
void write_reference(const std::filesystem::path& path, const Filter& reference, double sample_rate,
                     const std::string& description = {}, const Overwrite& overwrite = {});

} // namespace pulsecomp
