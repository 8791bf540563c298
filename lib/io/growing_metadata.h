#pragma once

#include <pulsecomp/output_file.h>

#include <memory>
#include <string>

namespace pulsecomp::io {

/// A SigMF metadata file that gains captures while its recording goes on, and is valid JSON
/// whenever the process may die.
///
/// The list of captures ends in blank space, which new captures overwrite. None of them crosses a
/// page of the file, since a write that a signal cuts short ends between pages. When the space runs
/// out, a file with as much again takes this one's place. For one thread at a time.
class GrowingMetadata {
public:
    /// `file` must be empty. `metadata` is its text as finish_sigmf() gives it, whose captures are
    /// replaced. The file appears together with `data`.
    GrowingMetadata(std::unique_ptr<OutputFile> file, const std::string& metadata,
                    OutputFile& data);

    /// Takes the text around the captures from other metadata.
    void describe(const std::string& metadata);
    /// Replaces the last capture, or adds the one that follows it. `capture` is JSON.
    void set_capture(std::size_t number, std::string_view capture);
    /// Brings the file up to date. Throws, and leaves it as it was, if it would pass `limit` bytes.
    void flush(std::size_t limit);
    /// Takes the blank space out of the file.
    void trim();

private:
    void replace_file(std::size_t room);

    std::filesystem::path path_; ///< Absolute, since the working folder may change.
    std::unique_ptr<OutputFile> file_;
    std::string text_; ///< Up to the end of the last capture.
    std::string tail_; ///< From the end of the list on.
    std::size_t captures_ = 0;
    std::size_t last_capture_ = 0; ///< Where it begins in `text_`.
    std::size_t unchanged_ = 0;    ///< The file already has this much of `text_`.
    std::size_t written_ = 0;      ///< The length of `text_` when the file last had it all.
    std::size_t room_ = 0;         ///< Where the file has `tail_`; 0 if it must be replaced.
};

} // namespace pulsecomp::io
