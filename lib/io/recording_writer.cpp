#include <pulsecomp/recording_writer.h>

#include "io/growing_metadata.h"
#include "io/output_name.h"
#include "io/sha512.h"
#include "io/sigmf.h"
#include "io/transpose.h"

#include <pulsecomp/limits.h>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sndfile.h>
#include <unistd.h>

#include <cmath>
#include <span>
#include <system_error>
#include <utility>

namespace pulsecomp {

/// Raw values. Each other format adds to it.
class RecordingWriter::Impl {
public:
    Impl(const std::filesystem::path& path, const WriteOptions& options)
        : options_(options), datatype_(options.format ? io::Datatype::of(*options.format)
                                                      : io::Datatype{options.complex, 'f', 32}),
          file_(path, options.overwrite) {
        file_.reserve(options.samples * row_bytes());
    }
    virtual ~Impl() = default;

    virtual void write(const void* values, std::size_t count) {
        file_.write(values, count * row_bytes());
    }
    virtual void commit(const std::string& /*metadata*/) { file_.commit(); }

    class Sigmf;
    class Npy;
    class Wav;
    class Text;

    /// Throws unless it writes a SigMF pair.
    Sigmf& sigmf();

private:
    // These are for one sample of every channel.
    std::size_t row_length() const { return options_.channels * datatype_.components(); }
    std::size_t row_bytes() const { return options_.channels * datatype_.size(); }

    std::span<const float> floats(const void* values, std::size_t count) const {
        return {static_cast<const float*>(values), count * row_length()};
    }

    WriteOptions options_;
    io::Datatype datatype_;
    OutputFile file_;
};

class RecordingWriter::Impl::Sigmf final : public Impl {
public:
    Sigmf(const std::filesystem::path& path, const WriteOptions& options)
        : Impl(named(path, io::sigmf_data_extension), options),
          meta_(std::make_unique<OutputFile>(named(path, io::sigmf_meta_extension),
                                             options.overwrite)) {}

    void write(const void* values, std::size_t count) override {
        if (options_.checksum) {
            hash_.update(values, count * row_bytes());
        }
        if (growing_) {
            growing_->flush(io::metadata_limit(bytes_));
            claim_ahead(bytes_ + count * row_bytes());
        }
        Impl::write(values, count);
        bytes_ += count * row_bytes();
    }

    void commit(const std::string& metadata) override {
        if (!meta_) {
            throw std::logic_error("a pair that has been published needs no commit()");
        }
        meta_->write(finished(metadata));
        file_.commit_with(*meta_);
    }

    void publish(const std::string& metadata, std::optional<double> sample_rate) {
        if (options_.checksum) {
            throw std::logic_error("a pair that is published cannot have a checksum");
        }
        options_.sample_rate = sample_rate;
        if (meta_) {
            growing_.emplace(std::move(meta_), finished(metadata), file_);
        } else {
            growing().describe(finished(metadata));
        }
    }

    io::GrowingMetadata& growing() {
        if (!growing_) {
            throw std::logic_error("the pair has not been published");
        }
        return *growing_;
    }

    void settle() {
        const auto pulse = static_cast<off_t>(options_.samples_per_pulse.value_or(1) * row_bytes());
        // This also gives back the space that was claimed ahead.
        if (const off_t end = ::lseek(file_.descriptor(), 0, SEEK_END);
            end > 0 && ::ftruncate(file_.descriptor(), end - end % pulse) == 0) {
            ::lseek(file_.descriptor(), 0, SEEK_END);
            claimed_ = 0;
        }
        growing().trim();
    }

private:
    static std::filesystem::path named(std::filesystem::path path, std::string_view extension) {
        return io::extension_of(path) == extension ? path : path.replace_extension(extension);
    }

    /// Writing is a quarter faster into space that was claimed first. If the disk lacks it, the
    /// writes themselves find out how much still fits.
    void claim_ahead(std::uint64_t end) {
        constexpr std::uint64_t step = 16 << 20;
        if (end > claimed_ && end > step / 16) {
            claimed_ = end + step;
            ::fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(bytes_),
                        static_cast<off_t>(claimed_ - bytes_));
        }
    }

    std::string finished(const std::string& metadata) {
        return io::finish_sigmf(metadata, {datatype_, options_.channels, options_.sample_rate,
                                           options_.checksum ? hash_.finish() : ""});
    }

    std::unique_ptr<OutputFile> meta_; ///< Publishing hands it to `growing_`.
    std::optional<io::GrowingMetadata> growing_;
    io::Sha512 hash_;
    std::uint64_t bytes_ = 0;
    std::uint64_t claimed_ = 0;
};

RecordingWriter::Impl::Sigmf& RecordingWriter::Impl::sigmf() {
    if (auto* const pair = dynamic_cast<Sigmf*>(this)) {
        return *pair;
    }
    throw std::invalid_argument(file_.path().string() + " must end in .sigmf-meta to be published");
}

class RecordingWriter::Impl::Npy final : public Impl {
public:
    Npy(const std::filesystem::path& path, const WriteOptions& options) : Impl(path, options) {
        file_.write(header());
        if (options.channels > 1) {
            interleaved_.emplace(path, options.overwrite);
        }
    }

    void write(const void* values, std::size_t count) override {
        (interleaved_ ? *interleaved_ : file_).write(values, count * row_bytes());
        samples_ += count;
    }

    void commit(const std::string& metadata) override {
        file_.write_at(0, header());
        if (interleaved_) {
            part_into_planes();
        }
        Impl::commit(metadata);
    }

private:
    std::string header() const {
        std::vector<std::uint64_t> shape = {samples_};
        if (const auto length = options_.samples_per_pulse; length && samples_ % *length == 0) {
            shape = {samples_ / *length, *length};
        } else if (options_.channels > 1) {
            shape = {1, samples_};
        }
        if (options_.channels > 1) {
            shape.insert(shape.begin(), options_.channels);
        }
        return io::npy_header(options_.complex, shape);
    }

    void part_into_planes() {
        const std::size_t item = datatype_.size();
        const std::size_t row = row_bytes();
        const std::size_t most = std::max<std::size_t>(4096, (std::size_t{4} << 20) / row);
        const std::size_t start = header().size();
        std::string rows(most * row, '\0');
        std::string planes = rows;
        for (std::uint64_t done = 0; done < samples_; done += most) {
            const std::size_t count = std::min<std::uint64_t>(most, samples_ - done);
            const ssize_t got = ::pread(interleaved_->descriptor(), rows.data(), count * row,
                                        static_cast<off_t>(done * row));
            if (std::cmp_less(got, count * row)) {
                throw std::system_error(got < 0 ? errno : ENODATA, std::generic_category(),
                                        "cannot read back " + file_.path().string());
            }
            io::transpose(rows.data(), count, options_.channels, item, planes.data(), count);
            for (std::size_t channel = 0; channel < options_.channels; ++channel) {
                file_.write_at(start + (channel * samples_ + done) * item,
                               {&planes[channel * count * item], count * item});
            }
        }
    }

    /// An array has its channels first, and where each begins is known only at the end. Until then
    /// they wait here, in a file that is never committed.
    std::optional<OutputFile> interleaved_;
    std::uint64_t samples_ = 0;
};

class RecordingWriter::Impl::Wav final : public Impl {
public:
    Wav(const std::filesystem::path& path, const WriteOptions& options) : Impl(path, options) {
        const double rate = std::round(options.sample_rate.value_or(0));
        if (rate < 1 || rate >= 0x1p31 || !io::same_rate(rate, *options.sample_rate)) {
            throw std::invalid_argument(
                fmt::format("{} needs a sample rate in whole hertz, below 2.1 GHz", path.string()));
        }
        SF_INFO info{};
        info.samplerate = static_cast<int>(rate);
        info.channels = static_cast<int>(row_length());
        info.format = SF_FORMAT_RF64 | SF_FORMAT_FLOAT;
        sound_.reset(sf_open_fd(file_.descriptor(), SFM_WRITE, &info, SF_FALSE));
        check(sound_ != nullptr);
        sf_command(sound_.get(), SFC_RF64_AUTO_DOWNGRADE, nullptr, SF_TRUE);
    }

    void write(const void* rows, std::size_t count) override {
        const std::span values = floats(rows, count);
        check(sf_write_float(sound_.get(), values.data(), std::ssize(values)) ==
              std::ssize(values));
    }

    void commit(const std::string& metadata) override {
        check(sf_close(sound_.release()) == 0);
        Impl::commit(metadata);
    }

private:
    void check(bool succeeded) const {
        if (!succeeded) {
            throw std::runtime_error(fmt::format("cannot write {}: {}", file_.path().string(),
                                                 sf_strerror(sound_.get())));
        }
    }

    std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound_{nullptr, sf_close};
};

class RecordingWriter::Impl::Text final : public Impl {
public:
    Text(const std::filesystem::path& path, const WriteOptions& options)
        : Impl(path, of_unknown_size(options)),
          separator_(io::extension_of(path) == ".csv" ? "," : "\t") {}

    void write(const void* rows, std::size_t count) override {
        const std::span values = floats(rows, count);
        std::string text;
        for (std::size_t i = 0; i < values.size(); i += row_length()) {
            // With a point in every number, no reader takes a comma for one.
            fmt::format_to(std::back_inserter(text), "{:#}\n",
                           fmt::join(values.subspan(i, row_length()), separator_));
        }
        file_.write(text);
    }

private:
    static WriteOptions of_unknown_size(WriteOptions options) {
        options.samples = 0;
        return options;
    }

    std::string_view separator_;
};

RecordingWriter::RecordingWriter(const std::filesystem::path& path, const WriteOptions& options) {
    check_size("the number of output channels", options.channels, max_channels);
    if (options.samples_per_pulse) {
        check_size("samples_per_pulse", *options.samples_per_pulse, max_pulse_length);
    }
    const std::string extension = io::extension_of(path);
    const auto promised = io::Datatype::parse(extension.substr(extension.empty() ? 0 : 1));
    const io::Datatype written{options.complex, 'f', 32};
    if (io::names_sigmf_pair(path)) {
        impl_ = std::make_unique<Impl::Sigmf>(path, options);
    } else if (options.format) {
        throw std::invalid_argument(
            fmt::format("{} must end in .sigmf-meta to keep its sample type", path.string()));
    } else if (extension == ".npy") {
        impl_ = std::make_unique<Impl::Npy>(path, options);
    } else if (extension == ".wav") {
        impl_ = std::make_unique<Impl::Wav>(path, options);
    } else if (extension == ".csv" || extension == ".tsv" || extension == ".txt") {
        impl_ = std::make_unique<Impl::Text>(path, options);
    } else {
        if (promised != written) {
            io::check_output_name(
                path, {},
                fmt::format(".sigmf-meta, .npy, .wav, .csv or, for raw values, .{}",
                            options.complex ? "cf32" : "f32"));
        }
        impl_ = std::make_unique<Impl>(path, options);
    }
}

RecordingWriter::~RecordingWriter() = default;

void RecordingWriter::write(const void* values, std::size_t count) {
    impl_->write(values, count);
}

void RecordingWriter::commit(const std::string& metadata) {
    impl_->commit(metadata);
}

void RecordingWriter::publish(const std::string& metadata, std::optional<double> sample_rate) {
    impl_->sigmf().publish(metadata, sample_rate);
}

void RecordingWriter::set_capture(std::size_t number, const std::string& capture) {
    impl_->sigmf().growing().set_capture(number, capture);
}

void RecordingWriter::settle() {
    impl_->sigmf().settle();
}

} // namespace pulsecomp
