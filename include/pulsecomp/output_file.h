#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace pulsecomp {

/// What an output file may replace.
struct Overwrite {
    /// Replace a file that exists.
    bool force = false;
    /// The job's own input files, which are never replaced.
    std::vector<std::filesystem::path> inputs = {};
    /// How the user asks for `force`, for the error that says to.
    std::string_view option = "--force";
};

/// A file that appears under its name only when commit() is called. Until then an error, a signal
/// or a crash leaves nothing under that name, and a file that it replaces stays whole.
/// It takes over that file's permissions.
/// "-" is standard output. It, pipes and devices are written as they are. Writes are unbuffered.
class OutputFile {
public:
    /// Throws if the file cannot be made, or exists and may not be replaced.
    explicit OutputFile(std::filesystem::path path, const Overwrite& overwrite = {});
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    void write(const void* data, std::size_t bytes);
    void write(std::string_view text) { write(text.data(), text.size()); }
    /// Claims the disk space in advance, which makes writing faster. Throws if the disk lacks it.
    void reserve(std::uint64_t bytes);
    /// Fills in a header whose content was not known at first.
    void write_at(std::uint64_t offset, std::string_view text);
    /// Removes the file that commit() would replace.
    void remove_previous();
    void commit();
    /// Commits this file, and then one that describes it. Neither a crash nor another process that
    /// commits the same pair leaves a description beside data that it does not describe.
    void commit_with(OutputFile& description);
    /// Commits the file as it is so far, with its description if it has one, and keeps both open.
    /// What is written from then on appears at once, and outlasts a crash.
    void reveal(OutputFile* description = nullptr);

    const std::filesystem::path& path() const { return path_; }
    int descriptor() const { return descriptor_; }

private:
    [[noreturn]] void fail() const;
    /// Closes the file, under a temporary name.
    void seal();
    void refuse_existing() const;
    /// Gives the sealed file its own name.
    void publish();

    std::filesystem::path path_;
    std::filesystem::path target_;  ///< With links resolved; empty for a pipe or device.
    std::filesystem::path partial_; ///< Its name before commit(), if it has one.
    bool force_;
    std::string force_option_;
    int descriptor_ = -1;
};

} // namespace pulsecomp
