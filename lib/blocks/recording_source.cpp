#include <gnuradio/pulsecomp/recording_source.h>

#include "blocks/log.h"
#include "blocks/radio_stream.h"
#include "blocks/tags.h"
#include "io/transpose.h"

#include <gnuradio/io_signature.h>

#include <mutex>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::InputFormat;
using ::pulsecomp::RecordingReader;

class recording_source_impl final : public recording_source {
public:
    recording_source_impl(RecordingReader reader, std::filesystem::path path, ReplayOptions options)
        : gr::sync_block("recording_source", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(1, static_cast<int>(reader.info().channels),
                                                static_cast<int>(size_of(options.sample_type)))),
          path_(std::move(path)), options_(std::move(options)), reader_(std::move(reader)),
          info_(reader_.info()), item_(size_of(options_.sample_type)) {
        enlarge_output_rings(*this, info_.channels, item_);
    }

    const ::pulsecomp::RecordingInfo& info() const override { return info_; }

    ReplayStats stats() const override {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool start() override {
        // A restart discards what the rings held, so the next sample needs a time of its own.
        restarted_ = position_ > 0;
        return true;
    }

    int work(int noutput_items, gr_vector_const_void_star& /*in*/,
             gr_vector_void_star& out) override {
        try {
            return replay(static_cast<std::size_t>(noutput_items), out);
        } catch (const std::exception& error) {
            log_error(*d_logger, error.what());
            const std::lock_guard lock(mutex_);
            stats_.error = error.what();
            return WORK_DONE;
        }
    }

private:
    int replay(std::size_t room, const gr_vector_void_star& out) {
        if (ended_ && (!options_.repeat || position_ == 0)) {
            return WORK_DONE;
        }
        if (ended_) {
            rewind();
        }
        // Returning now and then lets the flowgraph stop while a pipe is silent.
        constexpr double longest_wait = 0.1;
        const std::size_t wanted = std::min({room, piece(), reader_.ready(longest_wait)});
        const std::size_t count = read(wanted, out);
        tag(count, out.size());
        position_ += count;
        ended_ = count < wanted;

        const std::lock_guard lock(mutex_);
        stats_.samples += count;
        if (ended_ && stats_.warnings.empty()) {
            stats_.warnings = reader_.warnings();
            for (const std::string& warning : stats_.warnings) {
                log_warning(*d_logger, warning);
            }
        }
        return static_cast<int>(count);
    }

    /// Several channels pass through scratch memory, which should stay in the cache.
    std::size_t piece() const { return (std::size_t{1} << 17) / info_.channels; }

    /// Opening a short recording again would take longer than playing it.
    bool repeats_from_memory() const {
        return options_.repeat && *info_.samples <= (std::size_t{1} << 20) / info_.channels;
    }

    void rewind() {
        if (!repeats_from_memory()) {
            options_.read.verify = false;
            RecordingReader reader(path_, options_.read);
            if (reader.info().channels != info_.channels || reader.format() != reader_.format()) {
                throw std::runtime_error(info_.name + " changed while it was being replayed");
            }
            reader_ = std::move(reader);
        }
        position_ = 0;
        next_capture_ = 0;
        ended_ = false;
        rewound_ = true;
    }

    std::size_t read_interleaved(std::byte* target, std::size_t wanted) {
        const std::size_t frame = info_.channels * item_;
        if (position_ * frame < remembered_.size()) {
            const std::size_t count = std::min(wanted, remembered_.size() / frame - position_);
            std::copy_n(&remembered_[position_ * frame], count * frame, target);
            return count;
        }
        const std::size_t count = options_.sample_type == InputFormat::cf32
                                      ? reader_.read(reinterpret_cast<gr_complex*>(target), wanted)
                                      : reader_.read_native(target, wanted);
        if (repeats_from_memory()) {
            remembered_.insert(remembered_.end(), target, target + count * frame);
        }
        return count;
    }

    std::size_t read(std::size_t wanted, const gr_vector_void_star& out) {
        void* target = out[0];
        if (info_.channels > 1) {
            interleaved_.resize(piece() * info_.channels * item_);
            target = interleaved_.data();
        }
        const std::size_t count = read_interleaved(static_cast<std::byte*>(target), wanted);
        if (info_.channels > 1) {
            ::pulsecomp::io::part_channels(target, count, info_.channels, item_, out);
        }
        return count;
    }

    void tag(std::size_t count, std::size_t ports) {
        if (count > 0 && std::exchange(rewound_, false)) {
            for (unsigned port = 0; port < ports; ++port) {
                add_item_tag(port, nitems_written(0), tags::repeat, pmt::PMT_T);
            }
        }
        const auto& captures = reader_.info().captures;
        const bool at_capture =
            next_capture_ < captures.size() && captures[next_capture_].start == position_;
        if (count > 0 && std::exchange(restarted_, false) && !at_capture) {
            tag_as_radio(captures[next_capture_ - 1], position_, ports);
        }
        for (; next_capture_ < captures.size() && captures[next_capture_].start < position_ + count;
             ++next_capture_) {
            const auto& capture = captures[next_capture_];
            if (next_capture_ == 0 || capture.lost != 0 ||
                capture.frequency != captures[next_capture_ - 1].frequency) {
                tag_as_radio(capture, capture.start, ports);
                const std::lock_guard lock(mutex_);
                stats_.lost_samples +=
                    static_cast<std::uint64_t>(std::max<std::int64_t>(capture.lost, 0));
            }
        }
    }

    /// Tags sample `index` of the file, which lies in `capture`.
    void tag_as_radio(const ::pulsecomp::Capture& capture, std::uint64_t index, std::size_t ports) {
        const std::uint64_t offset = nitems_written(0) + index - position_;
        for (unsigned port = 0; port < ports; ++port) {
            if (const auto rate = info_.sample_rate; rate && capture.time) {
                const auto time = capture.time->after_samples(index - capture.start, *rate);
                add_item_tag(port, offset, tags::rx_time, time_tag(time));
                add_item_tag(port, offset, tags::rx_rate, pmt::from_double(*rate));
            }
            if (capture.frequency) {
                add_item_tag(port, offset, tags::rx_freq, pmt::from_double(*capture.frequency));
            }
        }
    }

    const std::filesystem::path path_;
    ReplayOptions options_;
    RecordingReader reader_;
    const ::pulsecomp::RecordingInfo info_;
    const std::size_t item_;
    std::vector<std::byte> interleaved_;
    std::vector<std::byte> remembered_;
    std::uint64_t position_ = 0;
    std::size_t next_capture_ = 0;
    bool ended_ = false;
    bool restarted_ = false;
    bool rewound_ = false;

    mutable std::mutex mutex_;
    ReplayStats stats_;
};

} // namespace

recording_source::sptr recording_source::make(const std::filesystem::path& path,
                                              ReplayOptions options) {
    RecordingReader reader(path, options.read);
    const ::pulsecomp::RecordingInfo info = reader.info();
    if (options.sample_type != InputFormat::cf32 && options.sample_type != reader.format()) {
        throw std::invalid_argument("sample_type must be cf32 or the recording's own, and " +
                                    info.name + " holds " + info.datatype);
    }
    std::error_code ignored;
    const bool can_reopen = path != "-" && is_regular_file(info.files.front(), ignored);
    if (options.repeat && !can_reopen) {
        throw std::invalid_argument("repeat needs a file, and " + info.name + " is a pipe");
    }
    if (can_reopen && options.read.verify && info.samples &&
        *info.samples <= checked_in_advance / info.channels) {
        reader.skip(*info.samples + 1);
        options.read.verify = false;
        reader = RecordingReader(path, options.read);
    }
    // The working folder may have changed by the time that it repeats.
    return gnuradio::make_block_sptr<recording_source_impl>(std::move(reader), absolute(path),
                                                            std::move(options));
}

} // namespace gr::pulsecomp
