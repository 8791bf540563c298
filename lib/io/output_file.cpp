#include <pulsecomp/output_file.h>

#include <fmt/core.h>

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace pulsecomp {
namespace {

std::filesystem::path partial_name(const std::filesystem::path& target) {
    return target.parent_path() / fmt::format("pulsecomp-{:08x}.partial", std::random_device()());
}

/// Gives a new file the owner, group and permissions of the one that it will replace, as far as
/// this user and the file system allow.
void copy_access(const std::filesystem::path& from, const struct stat& previous, int descriptor) {
    const bool same_group = ::fchown(descriptor, previous.st_uid, previous.st_gid) == 0 ||
                            ::fchown(descriptor, static_cast<uid_t>(-1), previous.st_gid) == 0;
    constexpr const char* access_list = "system.posix_acl_access";
    std::string list(XATTR_SIZE_MAX, '\0');
    if (const ssize_t size = ::getxattr(from.c_str(), access_list, list.data(), list.size());
        size > 0) {
        ::fsetxattr(descriptor, access_list, list.data(), static_cast<std::size_t>(size), 0);
    } else {
        ::fremovexattr(descriptor, access_list);
    }
    // Another group must not gain what the old one was allowed.
    const mode_t mode = previous.st_mode & ACCESSPERMS;
    ::fchmod(descriptor, same_group ? mode : (mode & ~S_IRWXG) | (mode & S_IRWXO) << 3);
}

/// Makes the processes that commit to one name take turns. A file system without locks gives none.
class CommitLock {
public:
    explicit CommitLock(const std::filesystem::path& target)
        : path_(target.parent_path() /
                fmt::format("pulsecomp-{:016x}.lock", hash_value(target.filename()))) {
        // Each holder removes the file, so a lock that was waited for may be on one that is gone.
        while (!target.empty()) {
            descriptor_ = ::open(path_.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0666);
            struct stat held{};
            struct stat named{};
            if (descriptor_ < 0 || TEMP_FAILURE_RETRY(::flock(descriptor_, LOCK_EX)) != 0 ||
                (::fstat(descriptor_, &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
                 held.st_ino == named.st_ino)) {
                return;
            }
            ::close(descriptor_);
        }
    }
    ~CommitLock() {
        if (descriptor_ >= 0) {
            ::unlink(path_.c_str());
            ::close(descriptor_);
        }
    }
    CommitLock(const CommitLock&) = delete;
    CommitLock& operator=(const CommitLock&) = delete;

private:
    std::filesystem::path path_;
    int descriptor_ = -1;
};

} // namespace

OutputFile::OutputFile(std::filesystem::path path, const Overwrite& overwrite)
    : path_(std::move(path)), force_(overwrite.force), force_option_(overwrite.option) {
    std::error_code ignored;
    for (const auto& input : overwrite.inputs) {
        if (std::filesystem::equivalent(path_ == "-" ? "/dev/stdout" : path_, input, ignored)) {
            throw std::invalid_argument(
                fmt::format("{} is an input; choose another name for the output", input.string()));
        }
    }

    const auto status = std::filesystem::status(path_, ignored);
    if (path_ == "-") {
        descriptor_ = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (path_.empty() || (exists(status) && !is_regular_file(status))) {
        descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    } else {
        target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path_));
        refuse_existing();
        struct stat previous{};
        const bool replaces = ::stat(target_.c_str(), &previous) == 0;
        const mode_t mode = replaces ? 0600 : 0666;
        // A file without a name vanishes however the process ends. NFS and FAT have none.
        descriptor_ = ::open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
        if (descriptor_ < 0) {
            partial_ = partial_name(target_);
            descriptor_ = ::open(partial_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        }
        if (replaces && descriptor_ >= 0) {
            copy_access(target_, previous, descriptor_);
        }
    }
    if (descriptor_ < 0) {
        fail();
    }
}

OutputFile::~OutputFile() {
    if (descriptor_ >= 0) {
        ::close(descriptor_);
    }
    if (!partial_.empty()) {
        ::unlink(partial_.c_str());
    }
}

void OutputFile::fail() const {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            "cannot write " + (path_ == "-" ? "standard output" : path_.string()));
}

void OutputFile::write(const void* data, std::size_t bytes) {
    for (const char* next = static_cast<const char*>(data); bytes > 0;) {
        const ssize_t written = ::write(descriptor_, next, bytes);
        if (written >= 0) {
            next += written;
            bytes -= static_cast<std::size_t>(written);
        } else if (errno != EINTR) {
            fail();
        }
    }
}

void OutputFile::reserve(std::uint64_t bytes) {
    if (!target_.empty() &&
        ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes)) != 0 &&
        errno == ENOSPC) {
        fail();
    }
}

void OutputFile::write_at(std::uint64_t offset, std::string_view text) {
    if (::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) {
        fail();
    }
    write(text);
    ::lseek(descriptor_, 0, SEEK_END);
}

void OutputFile::remove_previous() {
    if (force_ && !target_.empty()) {
        std::filesystem::remove(target_);
    }
}

void OutputFile::seal() {
    if (!target_.empty() && partial_.empty()) {
        const std::filesystem::path name = partial_name(target_);
        if (::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", descriptor_).c_str(), AT_FDCWD,
                     name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
            fail();
        }
        partial_ = name;
    }
    // A network file system reports a full disk only now.
    if (::close(std::exchange(descriptor_, -1)) != 0) {
        fail();
    }
}

void OutputFile::refuse_existing() const {
    if (!force_ && !target_.empty() && std::filesystem::exists(path_)) {
        throw std::invalid_argument(
            fmt::format("{} exists; pass {} to replace it", path_.string(), force_option_));
    }
}

void OutputFile::publish() {
    if (!target_.empty() && ::rename(partial_.c_str(), target_.c_str()) != 0) {
        fail();
    }
    partial_.clear();
}

void OutputFile::commit() {
    seal();
    const CommitLock lock(target_);
    refuse_existing();
    publish();
}

void OutputFile::commit_with(OutputFile& description) {
    seal();
    description.seal();
    const CommitLock lock(description.target_);
    refuse_existing();
    description.refuse_existing();
    description.remove_previous();
    publish();
    description.publish();
}

void OutputFile::reveal(OutputFile* description) {
    // Committing closes a descriptor, so each file gets a second one, which it takes back.
    struct KeptOpen {
        explicit KeptOpen(OutputFile& kept)
            : file(kept), spare(::fcntl(kept.descriptor_, F_DUPFD_CLOEXEC, 0)) {
            if (spare < 0) {
                file.fail();
            }
        }
        KeptOpen(const KeptOpen&) = delete;
        KeptOpen& operator=(const KeptOpen&) = delete;
        ~KeptOpen() {
            if (const int first = std::exchange(file.descriptor_, spare); first >= 0) {
                ::close(first);
            }
        }

        OutputFile& file;
        int spare;
    };
    const KeptOpen data(*this);
    if (description == nullptr) {
        return commit();
    }
    const KeptOpen text(*description);
    commit_with(*description);
}

} // namespace pulsecomp
