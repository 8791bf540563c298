#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace pulsecomp::io {

/// A length that reaches to the end of the source, wherever that is.
inline constexpr std::uint64_t unbounded = std::numeric_limits<std::uint64_t>::max();

/// Bytes, from first to last.
class Source {
public:
    Source() = default;
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    /// Returns fewer than `bytes` only at the end.
    virtual std::size_t read(void* out, std::size_t bytes) = 0;
    virtual void skip(std::uint64_t bytes);
    /// Unknown for a pipe.
    virtual std::optional<std::uint64_t> size() const = 0;
    /// Bytes that can be read without blocking, after waiting up to `seconds` for `least` of them.
    virtual std::uint64_t ready(std::size_t /*least*/, double /*seconds*/) const {
        return unbounded;
    }

    /// Reads up to `bytes`, and takes memory only for those that are there.
    std::string read_string(std::size_t bytes);
    /// Reads everything. Throws, calling the content `what`, if there is more than `limit`.
    std::string read_all(std::size_t limit, const char* what);
};

/// A file, a pipe, or "-" for standard input.
class FileSource final : public Source {
public:
    /// A pipe ends early as ReadOptions::stop_descriptor describes.
    explicit FileSource(const std::filesystem::path& path, int stop_descriptor = -1);
    ~FileSource() override;

    std::size_t read(void* out, std::size_t bytes) override;
    void skip(std::uint64_t bytes) override;
    std::optional<std::uint64_t> size() const override { return size_; }
    std::uint64_t ready(std::size_t least, double seconds) const override;

    /// The `bytes` that lie `offset` ahead, or those of them that there are, left unread. A pipe
    /// keeps them, and all before them, in memory. The view lasts until the next call.
    std::string_view peek(std::size_t bytes, std::uint64_t offset = 0);

    int descriptor() const { return descriptor_; }

private:
    /// Reads what follows `ahead_`.
    std::size_t fetch(char* out, std::size_t bytes);
    /// Waits for a pipe to have something, and returns how much of `bytes` may be read from it.
    std::size_t await(std::size_t bytes);

    std::string name_;
    int descriptor_;
    int stop_descriptor_;
    std::optional<std::uint64_t> size_;
    std::string peeked_;
    std::string ahead_; ///< Taken from a pipe, but not yet read.
    /// What a pipe has left to give, once it has ended or been told to stop.
    std::optional<std::size_t> last_bytes_;
};

class MemorySource final : public Source {
public:
    explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

    std::size_t read(void* out, std::size_t bytes) override;
    std::optional<std::uint64_t> size() const override { return bytes_.size(); }

private:
    std::string bytes_;
    std::size_t position_ = 0;
};

} // namespace pulsecomp::io
