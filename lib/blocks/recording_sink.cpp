#include <gnuradio/pulsecomp/recording_sink.h>

#include "blocks/lock_survey.h"
#include "blocks/radio_stream.h"
#include "blocks/reporter.h"
#include "blocks/ring_window.h"
#include "blocks/tags.h"
#include "jobs/recorder.h"

#include <gnuradio/io_signature.h>

#include <fmt/core.h>

#include <mutex>

namespace gr::pulsecomp {
namespace {

/// What the sinks for a stream and for pulses share: the rings, the files' life, and errors.
template <class Recorder>
class recording_sink_impl : public recording_sink {
public:
    recording_sink_impl(const std::filesystem::path& path, const ::pulsecomp::WriteOptions& options,
                        std::optional<double> carrier)
        : recorder_(path, options, carrier), reporter_(*this, *d_logger),
          item_bytes_(size_of(*options.format) * options.samples_per_pulse.value_or(1)),
          window_(*this, [this](const std::string& why) { fail(why); }) {
        const auto ports = static_cast<int>(options.channels);
        set_input_signature(gr::io_signature::make(ports, ports, static_cast<int>(item_bytes_)));
        ask_for_large_rings();
    }

    RecordStats stats() const final {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool start() override {
        set_relative_rate(1, 1);
        guarded([this] { recorder_.start(); });
        window_.start();
        return true;
    }

    bool stop() final {
        window_.stop();
        ask_for_large_rings();
        guarded([this] { recorder_.settle(); });
        return true;
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) final {
        std::ranges::fill(required, 1);
    }

    int general_work(int /*noutput_items*/, gr_vector_int& available, gr_vector_const_void_star& in,
                     gr_vector_void_star& /*out*/) final {
        if (stats().error.empty()) {
            guarded([&] { record(in, available); });
        }
        const std::lock_guard lock(mutex_);
        stats_.samples = recorder_.samples();
        stats_.lost_samples = recorder_.lost_samples();
        stats_.captures = recorder_.captures();
        return stats_.error.empty() ? 0 : WORK_DONE;
    }

protected:
    /// Writes what it can of the input, and consumes that.
    virtual void record(const gr_vector_const_void_star& in, const gr_vector_int& available) = 0;

    Recorder& recorder() { return recorder_; }

private:
    /// The scheduler makes an input ring twice as large as this ratio. A large one makes for few
    /// writes, and rides out a disk's stalls.
    void ask_for_large_rings() {
        set_relative_rate(1, std::max(RingWindow::fast_ring_bytes / 2 / item_bytes_, 1UZ));
    }

    template <class Step>
    void guarded(const Step& step) {
        try {
            step();
        } catch (const std::exception& error) {
            fail(error.what());
        }
    }

    void fail(const std::string& why) {
        {
            const std::lock_guard lock(mutex_);
            if (!stats_.error.empty()) {
                return;
            }
            stats_.error = why;
        }
        reporter_.advise("stopped", why);
    }

    Recorder recorder_;
    Reporter reporter_;
    const std::size_t item_bytes_;
    mutable std::mutex mutex_;
    RecordStats stats_;
    RingWindow window_;
};

class stream_sink_impl final : public recording_sink_impl<::pulsecomp::io::StreamRecorder> {
public:
    stream_sink_impl(const std::filesystem::path& path, const ::pulsecomp::WriteOptions& options,
                     std::optional<double> carrier)
        : gr::block("recording_sink", gr::io_signature::make(0, 0, 0),
                    gr::io_signature::make(0, 0, 0)),
          recording_sink_impl(path, options, carrier), unused_(options.channels) {}

    bool check_topology(int /*inputs*/, int /*outputs*/) override {
        survey_.count_rings();
        return true;
    }

    bool start() override {
        recorder().resume(survey_.at_start().value_or(::pulsecomp::Interruption()).items);
        std::ranges::fill(unused_, 0);
        return recording_sink_impl::start();
    }

private:
    void record(const gr_vector_const_void_star& in, const gr_vector_int& available) override {
        std::vector<std::uint64_t> first;
        for (unsigned port = 0; port < in.size(); ++port) {
            first.push_back(recorder().item(port));
            get_tags_in_window(tags_, port, unused_[port], available[port]);
            note_tags(port, first[port] - nitems_read(port));
        }
        recorder().write(in, available);
        for (unsigned port = 0; port < in.size(); ++port) {
            const auto used = static_cast<int>(recorder().item(port) - first[port]);
            unused_[port] = available[port] - used;
            consume(static_cast<int>(port), used);
        }
    }

    /// `shift` leads from the tags' offsets to the recorder's items.
    void note_tags(unsigned port, std::uint64_t shift) {
        ::pulsecomp::io::RadioNews news;
        for (auto tag = tags_.begin(); tag != tags_.end(); ++tag) {
            if (tag->key == tags::rx_time) {
                news.time = read_time_tag(tag->value);
            } else if (tag->key == tags::rx_rate) {
                news.sample_rate = read_number(tag->key, tag->value);
            } else if (tag->key == tags::rx_freq) {
                news.frequency = read_number(tag->key, tag->value);
            } else if (tag->key == tags::restart) {
                news.restarted = true;
            }
            const bool last_here = tag + 1 == tags_.end() || tag[1].offset != tag->offset;
            if (last_here && (news.time || news.sample_rate || news.frequency || news.restarted)) {
                recorder().note(port, tag->offset + shift, std::exchange(news, {}));
            }
        }
    }

    LockSurvey survey_{*this};
    std::vector<int> unused_; ///< On each port, the items whose tags have been read.
    std::vector<gr::tag_t> tags_;
};

class pulse_sink_impl final : public recording_sink_impl<::pulsecomp::io::PulseRecorder> {
public:
    pulse_sink_impl(const std::filesystem::path& path, const ::pulsecomp::WriteOptions& options,
                    std::optional<double> carrier)
        : gr::block("recording_sink", gr::io_signature::make(0, 0, 0),
                    gr::io_signature::make(0, 0, 0)),
          recording_sink_impl(path, options, carrier) {}

private:
    void record(const gr_vector_const_void_star& in, const gr_vector_int& available) override {
        const auto count = static_cast<std::size_t>(std::ranges::min(available));
        read_other_channels(in.size(), count);
        get_tags_in_window(tags_, 0, 0, count);
        auto tag = tags_.begin();
        for (std::size_t item = 0; item < count; ++item) {
            for (; tag != tags_.end() && tag->offset == nitems_read(0) + item; ++tag) {
                read(*tag);
            }
            pulse_.missing_samples = std::max(pulse_.missing_samples, missing_[item]);
            recorder().note(pulse_);
            // A pulse without tags follows evenly on the one before.
            pulse_ = {.index = pulse_.index + 1,
                      .t0 = pulse_.t0,
                      .sample_rate = pulse_.sample_rate,
                      .frequency = pulse_.frequency};
        }
        recorder().write(in, count);
        consume_each(static_cast<int>(count));
    }

    static std::uint64_t count_in(const gr::tag_t& tag) {
        const double count = read_number(tag.key, tag.value);
        return count > 0 ? static_cast<std::uint64_t>(std::min(count, 0x1p53)) : 0;
    }

    void read(const gr::tag_t& tag) {
        if (tag.key == tags::pulse_index) {
            pulse_.index = pmt::to_uint64(tag.value);
        } else if (tag.key == tags::pulse_time) {
            pulse_.time = read_time_tag(tag.value);
        } else if (tag.key == tags::lost_samples) {
            pulse_.lost_samples += count_in(tag);
        } else if (tag.key == tags::missing_samples) {
            pulse_.missing_samples += std::max<std::uint64_t>(count_in(tag), 1);
        } else if (tag.key == tags::pulse_break) {
            pulse_.break_reason = pmt::write_string(tag.value);
        } else if (tag.key == tags::range_axis) {
            pulse_.t0 = read_field(tag.value, tags::t0);
            pulse_.sample_rate = read_field(tag.value, tags::sample_rate);
        } else if (tag.key == tags::rx_freq) {
            pulse_.frequency = read_number(tag.key, tag.value);
        }
    }

    /// The first channel's tags speak for all, but damage to any channel counts. Throws if the
    /// channels have come apart.
    void read_other_channels(std::size_t ports, std::size_t count) {
        missing_.assign(count, 0);
        const auto last_index = [&](unsigned port) -> std::string {
            get_tags_in_window(tags_, port, count - 1, count, tags::pulse_index);
            return tags_.empty() ? "" : pmt::write_string(tags_.back().value);
        };
        const std::string first = ports > 1 ? last_index(0) : "";
        for (unsigned port = 1; port < ports; ++port) {
            if (const std::string own = last_index(port);
                !first.empty() && !own.empty() && own != first) {
                throw std::runtime_error(
                    fmt::format("pulse {} of input 0 came beside pulse {} of input {}; cut all "
                                "the channels with one pulse_framer",
                                first, own, port));
            }
            get_tags_in_window(tags_, port, 0, count, tags::missing_samples);
            for (const gr::tag_t& tag : tags_) {
                std::uint64_t& missing = missing_[tag.offset - nitems_read(port)];
                missing = std::max({missing, count_in(tag), std::uint64_t{1}});
            }
        }
    }

    ::pulsecomp::PulseRun pulse_;
    std::vector<std::uint64_t> missing_;
    std::vector<gr::tag_t> tags_;
};

} // namespace

recording_sink::sptr recording_sink::make(const std::filesystem::path& path,
                                          std::optional<std::size_t> samples_per_pulse,
                                          const RecordOptions& options) {
    ::pulsecomp::WriteOptions written;
    written.format = options.sample_type;
    written.channels = options.channels;
    written.sample_rate = options.sample_rate;
    written.samples_per_pulse = samples_per_pulse;
    written.overwrite = {.force = options.overwrite, .option = "overwrite=True"};
    if (samples_per_pulse) {
        return gnuradio::make_block_sptr<pulse_sink_impl>(path, written, options.carrier);
    }
    return gnuradio::make_block_sptr<stream_sink_impl>(path, written, options.carrier);
}

} // namespace gr::pulsecomp
