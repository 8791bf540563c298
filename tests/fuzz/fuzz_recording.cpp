// Reads each input as a recording whose extension is in FUZZ_FORMAT. Any failure but a
// RecordingError or a missing file is a fault.
#include "io/sigmf.h"
#include "io/signature.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

namespace {

namespace fs = std::filesystem;
using namespace pulsecomp;

struct ScratchFolder {
    fs::path path = fs::temp_directory_path() / ("pulsecomp-fuzz-" + std::to_string(::getpid()));

    ScratchFolder() { fs::create_directory(path); }
    ~ScratchFolder() { fs::remove_all(path); }
};

void store(const fs::path& path, std::string_view bytes) {
    fs::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
}

void require(bool holds) {
    if (!holds) {
        std::abort();
    }
}

std::uint64_t read_to_the_end(RecordingReader& reader) {
    constexpr std::size_t piece = 37;
    std::vector<Sample> samples(piece * reader.info().channels);
    std::uint64_t total = 0;
    for (std::size_t got = piece; got == piece; total += got) {
        got = reader.read(samples.data(), piece);
    }
    return total;
}

/// A WAV file's end is found in another way in a pipe, which must hold the same samples.
void exercise_wav_pipe(const fs::path& path, std::string_view bytes) {
    std::array<int, 2> ends{};
    require(::pipe(ends.data()) == 0 && ::write(ends[1], bytes.data(), bytes.size()) >= 0);
    ::close(ends[1]);
    ::dup2(ends[0], STDIN_FILENO);
    ::close(ends[0]);
    RecordingReader piped("-", {.format = "wav"});
    const std::uint64_t total = read_to_the_end(piped);
    require(total == RecordingReader(path).info().samples);
}

void exercise(const fs::path& path, std::size_t samples_per_pulse) {
    // Unverified, a header whose checksum the fuzzer has spoiled is still parsed.
    RecordingReader reader(path, {.verify = path.extension() != ".sdriq"});
    reader.align_pulses(samples_per_pulse);
    const RecordingInfo& info = reader.info();
    require(!info.captures.empty() && info.captures.front().start == 0);
    require(std::ranges::is_sorted(info.captures, {}, &Capture::start));
    require(info.captures.back().start <= info.samples.value());
    require(read_to_the_end(reader) == info.samples);
    if (!info.runs.empty()) {
        info.pulse(*info.samples / *info.samples_per_pulse);
    }

    const std::string moved = io::move_sigmf_indices(io::set_extension_fields(info.metadata, {}),
                                                     [](std::uint64_t index) { return index / 2; });
    io::finish_sigmf(moved, {});
    Filter filter;
    io::filter_from_sigmf(info.metadata, filter);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const ScratchFolder folder;
    static const std::string format = std::getenv("FUZZ_FORMAT");
    const fs::path path = folder.path / ("input." + format);
    std::string_view bytes(reinterpret_cast<const char*>(data), size);
    if (format == "sigmf-meta") {
        // The data follows the metadata, after a zero byte.
        const std::size_t end = std::min(size, bytes.find('\0'));
        store(folder.path / "input.sigmf-data", bytes.substr(std::min(size, end + 1)));
        bytes = bytes.substr(0, end);
    }
    if (io::has_mat_signature(bytes)) {
        return 0; // matio parses these.
    }
    store(path, bytes);
    try {
        if (format == "wav") {
            exercise_wav_pipe(path, bytes);
        }
        exercise(path, size % 7 + 1);
    } catch (const RecordingError&) {
    } catch (const std::system_error&) {
    }
    return 0;
}
