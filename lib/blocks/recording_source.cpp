#include <gnuradio/pulsecomp/recording_source.h>

#include "blocks/log.h"
#include "blocks/pulse_tag_writer.h"
#include "blocks/radio_stream.h"
#include "blocks/ring_window.h"
#include "blocks/tags.h"
#include "io/pulse_runs.h"
#include "io/transpose.h"
#include "jobs/stream_replay.h"

#include <pulsecomp/limits.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/io_signature.h>

#include <fmt/core.h>

#include <mutex>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::InputFormat;
using ::pulsecomp::RecordingReader;
using ::pulsecomp::io::RadioNews;

class recording_source_impl final : public recording_source {
public:
    recording_source_impl(RecordingReader reader, std::filesystem::path path, ReplayOptions options)
        : gr::sync_block("recording_source", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(1, static_cast<int>(reader.info().channels),
                                                static_cast<int>(size_of(options.sample_type) *
                                                                 *options.samples_per_pulse))),
          path_(std::move(path)), options_(std::move(options)), reader_(std::move(reader)),
          info_(reader_.info()), sample_(size_of(options_.sample_type)),
          length_(*options_.samples_per_pulse),
          window_(*this, [this](const std::string& why) { fail(why); }) {
        window_.enlarge_outputs(info_.channels, sample_ * length_);
    }

    const ::pulsecomp::RecordingInfo& info() const override { return info_; }

    ReplayStats stats() const override {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool start() override {
        // A restart discards what the rings held, so the next sample needs a time of its own.
        restarted_ = position_ > 0;
        tag_writer_.restart();
        frequency_.reset();
        window_.start();
        return true;
    }

    bool stop() override {
        window_.stop();
        return true;
    }

    int work(int noutput_items, gr_vector_const_void_star& /*in*/,
             gr_vector_void_star& out) override {
        try {
            return replay(static_cast<std::size_t>(noutput_items) * length_, out);
        } catch (const std::exception& error) {
            fail(error.what());
            return WORK_DONE;
        }
    }

private:
    void fail(const std::string& why) {
        log_error(*d_logger, why);
        const std::lock_guard lock(mutex_);
        stats_.error = why;
    }

    /// Fills up to `room` samples, and returns what work() should.
    int replay(std::size_t room, const gr_vector_void_star& out) {
        if (ended_ && (!options_.repeat || position_ == 0)) {
            return WORK_DONE;
        }
        if (ended_) {
            rewind();
        }
        // Returning now and then lets the flowgraph stop while a pipe is silent.
        constexpr double longest_wait = 0.1;
        const std::size_t most = std::min({room, piece(), reader_.ready(longest_wait)});
        const std::size_t wanted = info_.runs.empty() ? stream_.span(most) : most;
        const std::size_t got = read(wanted, out);
        const std::size_t count = got - got % length_;
        if (count > 0) {
            tag(count);
            for (std::size_t port = 0; port < out.size(); ++port) {
                const std::size_t sent = info_.runs.empty() ? stream_.sent(port) : count;
                produce(static_cast<int>(port), static_cast<int>(sent / length_));
            }
        }
        position_ += count;
        ended_ = count < wanted;

        const std::lock_guard lock(mutex_);
        stats_.samples += count;
        if (ended_ && stats_.warnings.empty()) {
            stats_.warnings = reader_.warnings();
            if (got > count) {
                stats_.warnings.push_back(
                    fmt::format("{}: it ends in mid-pulse: its last {} samples were left",
                                info_.name, got - count));
            }
            for (const std::string& warning : stats_.warnings) {
                log_warning(*d_logger, warning);
            }
        }
        return count > 0 ? WORK_CALLED_PRODUCE : 0;
    }

    /// Several channels pass through scratch memory, which should stay in the cache.
    std::size_t piece() const {
        return std::max(1UZ, (1UZ << 17) / info_.channels / length_) * length_;
    }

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
        stream_.rewind();
        ended_ = false;
        rewound_ = true;
    }

    std::size_t read_interleaved(std::byte* target, std::size_t wanted) {
        const std::size_t frame = info_.channels * sample_;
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
            interleaved_.resize(piece() * info_.channels * sample_);
            target = interleaved_.data();
        }
        const std::size_t count = read_interleaved(static_cast<std::byte*>(target), wanted);
        if (info_.channels > 1) {
            ::pulsecomp::io::part_channels(target, count, info_.channels, sample_, out);
        }
        return count;
    }

    /// Tags the next `count` samples.
    void tag(std::size_t count) {
        const bool rewound = std::exchange(rewound_, false);
        if (rewound) {
            add_tag(position_, tags::repeat, pmt::PMT_T);
        }
        if (!info_.runs.empty()) {
            return tag_pulses(position_ + count, rewound);
        }
        if (std::exchange(restarted_, false)) {
            stream_.restate();
        }
        count_lost(stream_.pass(count, [&](std::size_t channel, std::size_t at, const auto& news) {
            tag_news(channel, at / length_, news);
        }));
    }

    void tag_news(std::size_t channel, std::size_t item, const RadioNews& news) {
        const auto add = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
            if (std::cmp_less(channel, detail()->noutputs())) {
                add_item_tag(channel, nitems_written(channel) + item, key, value);
            }
        };
        if (news.restarted) {
            add(tags::restart, pmt::PMT_T);
        }
        if (news.time) {
            add(tags::rx_time, time_tag(*news.time));
        }
        if (news.sample_rate) {
            add(tags::rx_rate, pmt::from_double(*news.sample_rate));
        }
        if (news.frequency) {
            add(tags::rx_freq, pmt::from_double(*news.frequency));
        }
    }

    void tag_pulses(std::uint64_t end, bool rewound) {
        const std::size_t length = *info_.samples_per_pulse;
        const bool begins = std::exchange(restarted_, false) || position_ == 0;
        if (begins && length_ != length && info_.sample_rate) {
            // To a framer, the single samples of framed pulses are a stream without pauses.
            const double rate = *info_.sample_rate;
            const auto time = ::pulsecomp::RadioTime().after_samples(position_, rate);
            add_tag(position_, tags::rx_time, time_tag(time));
            add_tag(position_, tags::rx_rate, pmt::from_double(rate));
        }
        for (std::uint64_t n = (position_ + length - 1) / length; n * length < end; ++n) {
            ::pulsecomp::PulseRun pulse = info_.pulse(n);
            if (n == 0 && rewound) {
                pulse.break_reason = "repeat";
            }
            tag_pulse(n * length, pulse);
            count_lost(pulse.lost_samples);
        }
    }

    void tag_pulse(std::uint64_t sample, const ::pulsecomp::PulseRun& pulse) {
        tag_writer_.write(
            ::pulsecomp::io::facts_of(pulse),
            [&](const pmt::pmt_t& key, const pmt::pmt_t& value) { add_tag(sample, key, value); },
            pulse.time.has_value(), pulse.t0 && pulse.sample_rate);
        if (std::exchange(frequency_, pulse.frequency) != pulse.frequency && pulse.frequency) {
            add_tag(sample, tags::rx_freq, pmt::from_double(*pulse.frequency));
        }
    }

    /// Tags the item that holds this sample of the file, on every port.
    void add_tag(std::uint64_t sample, const pmt::pmt_t& key, const pmt::pmt_t& value) {
        for (int port = 0; port < detail()->noutputs(); ++port) {
            add_item_tag(port, nitems_written(port) + (sample - position_) / length_, key, value);
        }
    }

    void count_lost(std::uint64_t samples) {
        if (samples > 0) {
            const std::lock_guard lock(mutex_);
            stats_.lost_samples += samples;
        }
    }

    const std::filesystem::path path_;
    ReplayOptions options_;
    RecordingReader reader_;
    const ::pulsecomp::RecordingInfo info_;
    const std::size_t sample_; ///< Its size in bytes.
    const std::size_t length_; ///< Samples in an item.
    std::vector<std::byte> interleaved_;
    std::vector<std::byte> remembered_;
    std::uint64_t position_ = 0;
    ::pulsecomp::io::StreamReplay stream_{info_};
    bool ended_ = false;
    bool restarted_ = false;
    bool rewound_ = false;
    PulseTagWriter tag_writer_;
    std::optional<double> frequency_; ///< The last that framed pulses were tagged with.

    mutable std::mutex mutex_;
    ReplayStats stats_;
    RingWindow window_;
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
    const std::size_t own_length = info.samples_per_pulse.value_or(1);
    const std::size_t length =
        options.samples_per_pulse.value_or(info.from_flowgraph ? own_length : 1);
    if (length != 1 && (length != own_length || !can_reopen)) {
        throw std::invalid_argument(
            fmt::format("samples_per_pulse is {}, but {} {}", length, info.name,
                        !can_reopen       ? "is a pipe"
                        : own_length == 1 ? "is a stream; cut it into pulses with pulse_framer"
                                          : fmt::format("holds pulses of {} samples", own_length)));
    }
    ::pulsecomp::check_size("samples_per_pulse", length, ::pulsecomp::max_pulse_length);
    options.samples_per_pulse = length;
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
