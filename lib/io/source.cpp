#include "io/source.h"

#include <pulsecomp/recording.h>

#include <fmt/core.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

namespace pulsecomp::io {
namespace {

constexpr std::size_t source_step = std::size_t{1} << 16;

[[noreturn]] void fail_to_read(int error, const std::string& name) {
    throw std::system_error(error, std::generic_category(), "cannot read " + name);
}

std::size_t bytes_waiting(int descriptor) {
    int waiting = 0;
    ::ioctl(descriptor, FIONREAD, &waiting);
    return static_cast<std::size_t>(waiting);
}

} // namespace

void Source::skip(std::uint64_t bytes) {
    while (bytes > 0) {
        const std::size_t got = read_string(std::min<std::uint64_t>(bytes, source_step)).size();
        bytes = got == 0 ? 0 : bytes - got;
    }
}

std::string Source::read_string(std::size_t bytes) {
    std::string text;
    for (std::size_t filled = 0; filled == text.size() && filled < bytes;) {
        text.resize(filled + std::min(bytes - filled, source_step));
        filled += read(text.data() + filled, text.size() - filled);
        if (filled < text.size()) {
            text.resize(filled);
            break;
        }
    }
    return text;
}

std::string Source::read_all(std::size_t limit, const char* what) {
    if (size().value_or(0) <= limit) {
        if (std::string text = read_string(limit + 1); text.size() <= limit) {
            return text;
        }
    }
    throw RecordingError(fmt::format("{} is over the limit of {} MiB", what, limit >> 20));
}

FileSource::FileSource(const std::filesystem::path& path, int stop_descriptor)
    : name_(path == "-" ? "standard input" : path.string()),
      // Opening a named pipe would wait for its writer, and not heed the stop.
      descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC |
                                                         (stop_descriptor < 0 ? 0 : O_NONBLOCK))),
      stop_descriptor_(stop_descriptor) {
    if (descriptor_ < 0) {
        fail_to_read(errno, name_);
    }
    struct stat status{};
    ::fstat(descriptor_, &status);
    if (S_ISDIR(status.st_mode)) {
        ::close(descriptor_);
        fail_to_read(EISDIR, name_);
    }
    if (S_ISREG(status.st_mode)) {
        size_ = std::max<off_t>(0, status.st_size - ::lseek(descriptor_, 0, SEEK_CUR));
        ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL);
    } else {
        // A pipe's usual 64 KiB is under 2 ms of a HackRF's samples.
        ::fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
    }
}

FileSource::~FileSource() {
    ::close(descriptor_);
}

std::size_t FileSource::await(std::size_t bytes) {
    while (!last_bytes_) {
        std::array<pollfd, 2> requests{{{descriptor_, POLLIN, 0}, {stop_descriptor_, POLLIN, 0}}};
        if (::poll(requests.data(), requests.size(), -1) < 0) {
            if (errno != EINTR) {
                fail_to_read(errno, name_);
            }
        } else if (requests[1].revents == 0) {
            return bytes;
        } else {
            // A writer that got the same Ctrl-C needs a moment to send what it holds and close.
            constexpr int grace_milliseconds = 250;
            pollfd hang_up{descriptor_, 0, 0};
            ::poll(&hang_up, 1, grace_milliseconds);
            last_bytes_ = bytes_waiting(descriptor_);
        }
    }
    return std::min(bytes, *last_bytes_);
}

std::size_t FileSource::fetch(char* out, std::size_t bytes) {
    std::size_t filled = 0;
    while (filled < bytes) {
        const std::size_t wanted = size_ ? bytes - filled : await(bytes - filled);
        const ssize_t got = wanted == 0 ? 0 : ::read(descriptor_, out + filled, wanted);
        if (got > 0) {
            filled += static_cast<std::size_t>(got);
            if (last_bytes_) {
                *last_bytes_ -= static_cast<std::size_t>(got);
            }
        } else if (got == 0) {
            last_bytes_ = size_ ? std::nullopt : std::optional<std::size_t>(0);
            break;
        } else if (errno != EINTR && errno != EAGAIN) {
            fail_to_read(errno, name_);
        }
    }
    return filled;
}

std::size_t FileSource::read(void* out, std::size_t bytes) {
    const std::size_t held = ahead_.copy(static_cast<char*>(out), bytes);
    ahead_.erase(0, held);
    return held + fetch(static_cast<char*>(out) + held, bytes - held);
}

std::string_view FileSource::peek(std::size_t bytes, std::uint64_t offset) {
    if (size_) {
        peeked_.resize(bytes);
        const off_t at = ::lseek(descriptor_, 0, SEEK_CUR) + static_cast<off_t>(offset);
        const ssize_t got = ::pread(descriptor_, peeked_.data(), bytes, at);
        if (got < 0) {
            fail_to_read(errno, name_);
        }
        return {peeked_.data(), static_cast<std::size_t>(got)};
    }
    if (const std::size_t held = ahead_.size(); held < offset + bytes) {
        ahead_.resize(offset + bytes);
        ahead_.resize(held + fetch(&ahead_[held], ahead_.size() - held));
    }
    return std::string_view(ahead_).substr(std::min(offset, ahead_.size()), bytes);
}

void FileSource::skip(std::uint64_t bytes) {
    if (!size_) {
        Source::skip(bytes);
    } else if (::lseek(descriptor_, static_cast<off_t>(std::min(bytes, *size_)), SEEK_CUR) < 0) {
        fail_to_read(errno, name_);
    }
}

std::uint64_t FileSource::ready(std::size_t least, double seconds) const {
    if (size_ || last_bytes_) {
        return unbounded;
    }
    pollfd request{descriptor_, POLLIN, 0};
    if (::poll(&request, 1, ahead_.size() < least ? static_cast<int>(seconds * 1000) : 0) <= 0) {
        return ahead_.size();
    }
    const std::size_t waiting = bytes_waiting(descriptor_);
    if ((request.revents & POLLHUP) != 0 || waiting == 0) {
        return unbounded;
    }
    if (ahead_.size() + waiting < least) {
        // poll() cannot wait for the rest of a sample.
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return ahead_.size() + waiting;
}

std::size_t MemorySource::read(void* out, std::size_t bytes) {
    const std::size_t copied = bytes_.copy(static_cast<char*>(out), bytes, position_);
    position_ += copied;
    return copied;
}

} // namespace pulsecomp::io
