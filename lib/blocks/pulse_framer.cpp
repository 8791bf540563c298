#include <gnuradio/pulsecomp/pulse_framer.h>

#include "blocks/lock_survey.h"
#include "blocks/log.h"
#include "blocks/pulse_tag_writer.h"
#include "blocks/radio_stream.h"
#include "blocks/reporter.h"
#include "blocks/ring_window.h"
#include "blocks/silent_input.h"
#include "blocks/tags.h"
#include "blocks/waveform_relay.h"
#include "framing/framer.h"

#include <pulsecomp/limits.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <fmt/core.h>

#include <deque>
#include <mutex>
#include <numeric>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Framer;
using ::pulsecomp::FramerStats;
using ::pulsecomp::PulseFacts;
using ::pulsecomp::StreamEvent;

class pulse_framer_impl final : public pulse_framer, public WaveformRelay {
public:
    pulse_framer_impl(Framer framer, int ports, std::size_t sample_size,
                      const std::vector<int>& item_sizes)
        : gr::block("pulse_framer",
                    gr::io_signature::make(ports, ports, static_cast<int>(sample_size)),
                    gr::io_signature::makev(ports, ports, item_sizes)),
          WaveformRelay(*this, framer), framer_(std::move(framer)), inputs_(ports), survey_(*this),
          reporter_(*this, *d_logger), stats_(framer_.stats()),
          window_(*this, [this](const std::string& why) {
              set_error(why);
              reporter_.advise("starved", why);
          }) {
        if (!framer_.options().tag.empty()) {
            start_key_ = pmt::intern(framer_.options().tag);
        }
        set_tag_propagation_policy(TPP_DONT);
        set_msg_handler(tags::reference, on_change_);
        window_.enlarge_outputs(ports, std::ranges::max(item_sizes));
        ask_for_input_ring();
    }

    FramerStats stats() const override {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool check_topology(int /*inputs*/, int /*outputs*/) override {
        survey_.count_rings();
        return true;
    }

    bool start() override {
        set_relative_rate(1, 1);
        tag_writer_.restart();
        silent_inputs_ = {};
        const bool had_failed = std::exchange(failed_, false);
        warned_ = false;
        set_error("");
        guarded([&] {
            const auto interruption = survey_.at_start();
            if (interruption && (!had_failed || framer_.awaits_timestamp())) {
                framer_.resume(*interruption);
            } else {
                framer_.restart();
                reported_.clear();
                std::ranges::fill(inputs_, Input{});
            }
            for (unsigned port = 0; port < inputs_.size(); ++port) {
                inputs_[port].begin(nitems_read(port), framer_.item(port));
            }
            check_radio();
            check_input_rings();
        });
        publish_stats();
        window_.start();
        announcer().start();
        return true;
    }

    bool stop() override {
        window_.stop();
        announcer().stop();
        ask_for_input_ring();
        const bool had_failed = failed_;
        guarded([this] { framer_.check_timestamps(); });
        failed_ = had_failed; // If this is only a lock, a timestamp may still come.
        return true;
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override {
        const std::size_t needed = failed_ ? 1 : framer_.needed();
        window_.need(needed);
        silent_inputs_.look(*this, reporter_);
        for (unsigned port = 0; port < required.size(); ++port) {
            required[port] = detail()->input(port)->done() ? 1 : static_cast<int>(needed);
        }
    }

    int general_work(int noutput_items, gr_vector_int& ninput_items, gr_vector_const_void_star& in,
                     gr_vector_void_star& out) override {
        handle_waiting_changes(*this, on_change_);
        for (unsigned port = 0; port < inputs_.size() && !failed_; ++port) {
            guarded([&] { read_tags(port, nitems_read(port) + ninput_items[port]); });
        }
        if (failed_) {
            return WORK_DONE;
        }
        guarded([&] {
            const bool last = ends_after(std::ranges::min(ninput_items));
            framer_.process(in, ninput_items, last, out, noutput_items);
            for (unsigned port = 0; port < inputs_.size(); ++port) {
                const std::uint64_t used = framer_.item(port) - inputs_[port].shift;
                consume(static_cast<int>(port), static_cast<int>(used - nitems_read(port)));
            }
        });
        if (!failed_ && !framer_.awaits_timestamp()) {
            reported_.clear();
        }
        pass_changes_on(framer_);
        for (std::size_t pulse = 0; pulse < framer_.pulses().size(); ++pulse) {
            write_tags(framer_.pulses()[pulse], nitems_written(0) + pulse);
            pass_tags_on(pulse);
        }
        limit_waiting_tags();
        warn_if_starved();
        publish_stats();
        return static_cast<int>(framer_.pulses().size());
    }

private:
    /// The tags of one input.
    struct Input {
        std::uint64_t shift = 0;      ///< The framer's count of items less the scheduler's.
        std::uint64_t read_until = 0; ///< By the scheduler's count.
        /// Those that wait for a pulse to ride on, by the framer's count.
        std::deque<gr::tag_t> waiting;

        /// Tags whose items a lock() threw away go to the next pulse.
        void begin(std::uint64_t scheduled, std::uint64_t framed) {
            shift = framed - scheduled;
            read_until = scheduled;
            for (gr::tag_t& tag : waiting) {
                tag.offset = std::min(tag.offset, framed);
            }
        }
    };

    /// The scheduler makes the input ring twice the inverse of this ratio. A throttle or a sound
    /// card fills half a ring at a time, so slow streams get small ones.
    void ask_for_input_ring() {
        const auto brief = static_cast<std::size_t>(framer_.stats().sample_rate * 0.05);
        const std::size_t fast =
            RingWindow::fast_ring_bytes / 2 / size_of(framer_.options().input_format);
        set_relative_rate(1, std::max(std::min(brief, fast), framer_.most_needed()));
    }

    void check_input_rings() const {
        for (unsigned port = 0; port < inputs_.size(); ++port) {
            const gr::buffer_sptr ring = detail()->input(port)->buffer();
            if (ring->bufsize() <= framer_.most_needed()) {
                throw std::runtime_error(fmt::format(
                    "the search for the direct path needs {} samples at once, but the buffer of {} "
                    "holds {}. A buffer does not grow under lock(): before the flowgraph starts, "
                    "give that block a min_output_buffer (Minoutbuf) of {}, and no maximum",
                    framer_.most_needed(), ring->link()->alias(), ring->bufsize() - 1,
                    2 * framer_.most_needed()));
            }
        }
    }

    void set_error(const std::string& error) {
        const std::lock_guard lock(mutex_);
        stats_.error = error;
    }

    template <class Step>
    void guarded(Step step) {
        try {
            step();
        } catch (const std::exception& error) {
            if (!std::exchange(failed_, true)) {
                set_error(error.what());
                if (std::exchange(reported_, error.what()) != error.what()) {
                    reporter_.stopped(error);
                }
            }
        }
    }

    /// A Soapy device's timestamps look like a USRP's, but say nothing of when its pulses leave.
    /// An epoch shows that the user knows that by other means.
    void check_radio() {
        const ::pulsecomp::FramerOptions& options = framer_.options();
        if (options.sync == ::pulsecomp::Sync::time && options.epoch == 0 && fed_by_soapy(*this)) {
            throw std::runtime_error(
                "sync='time' cannot place the pulses of a Soapy device, since GNU Radio's Soapy "
                "sink does not time them and a driver may lose samples without saying so. Use "
                "sync='direct_path', or give the epoch of a transmitter that is timed otherwise");
        }
    }

    bool ends_after(int available) const {
        for (unsigned port = 0; port < inputs_.size(); ++port) {
            const gr::buffer_reader_sptr input = detail()->input(port);
            const gr::thread::scoped_lock lock(*input->mutex());
            if (input->done() && input->items_available() == available) {
                return true;
            }
        }
        return false;
    }

    void read_tags(unsigned port, std::uint64_t until) {
        Input& input = inputs_[port];
        get_tags_in_range(found_, port, std::exchange(input.read_until, until), until);
        for (gr::tag_t& tag : found_) {
            tag.offset += input.shift;
            note(port, tag);
            if (!is_replaced(tag.key)) {
                input.waiting.push_back(tag);
            }
        }
    }

    void note(unsigned port, const gr::tag_t& tag) {
        using Kind = StreamEvent::Kind;
        if (tag.key == tags::rx_time) {
            framer_.note(
                port, {.item = tag.offset, .kind = Kind::time, .time = read_time_tag(tag.value)});
        } else if (tag.key == tags::rx_rate) {
            framer_.note(port, {tag.offset, Kind::rate, read_number(tag.key, tag.value)});
        } else if (tag.key == tags::repeat) {
            framer_.note(port, {tag.offset, Kind::repeat});
        } else if (tag.key == tags::restart) {
            framer_.note(port, {tag.offset, Kind::restart});
        }
        if (tag.key == start_key_) {
            framer_.note(port, {tag.offset, Kind::start});
        }
    }

    /// Whether the tags that this block writes say the same for pulses.
    static bool is_replaced(const pmt::pmt_t& key) {
        return key == tags::rx_time || key == tags::rx_rate || key == tags::pulse_index ||
               key == tags::pulse_time || key == tags::range_axis || key == tags::restart;
    }

    void write_tags(const PulseFacts& pulse, std::uint64_t offset) {
        const auto add = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
            for (unsigned port = 0; port < inputs_.size(); ++port) {
                add_item_tag(port, offset, key, value);
            }
        };
        tag_writer_.write(pulse, add);
    }

    /// Moves the waiting tags onto one of the framer's pulses, up to the items that follow it.
    void pass_tags_on(std::size_t pulse) {
        for (unsigned port = 0; port < inputs_.size(); ++port) {
            auto& waiting = inputs_[port].waiting;
            const std::uint64_t end = framer_.end_item(pulse, port);
            for (; !waiting.empty() && waiting.front().offset < end; waiting.pop_front()) {
                waiting.front().offset = nitems_written(port) + pulse;
                add_item_tag(port, waiting.front());
            }
        }
    }

    /// Tags would pile up for ever while no pulse comes. So where very many wait, this drops those
    /// that have waited for several intervals.
    void limit_waiting_tags() {
        constexpr std::size_t most_tags = 1 << 16;
        const auto longest_wait = static_cast<std::uint64_t>(4 * framer_.interval());
        for (unsigned port = 0; port < inputs_.size(); ++port) {
            auto& waiting = inputs_[port].waiting;
            for (; waiting.size() > most_tags &&
                   waiting.front().offset + longest_wait < framer_.item(port);
                 waiting.pop_front()) {
                if (!std::exchange(warned_of_tags_, true)) {
                    log_warning(*d_logger, "dropping old tags, since no pulse comes to carry them");
                }
            }
        }
    }

    void warn_if_starved() {
        if (const bool starved = framer_.starved(); !std::exchange(warned_, starved) && starved) {
            reporter_.advise(
                "no_pulses",
                "Samples arrive, but no pulse is found in them, or each is lost. Check "
                "that the transmitter runs, and the tag, reference, epoch or pri that "
                "marks a pulse.");
        }
    }

    void publish_stats() {
        FramerStats now = framer_.stats();
        const std::lock_guard lock(mutex_);
        if (!::pulsecomp::is_nearly_same_rate(now.sample_rate, stats_.sample_rate)) {
            log_warning(
                *d_logger,
                fmt::format(
                    "the radio runs at {} samples a second, not {}; ranges follow the radio",
                    now.sample_rate, stats_.sample_rate));
        }
        now.error = std::move(stats_.error);
        stats_ = std::move(now);
    }

    Framer framer_;
    pmt::pmt_t start_key_ = pmt::PMT_NIL;
    std::vector<Input> inputs_;
    std::vector<gr::tag_t> found_;
    LockSurvey survey_;
    Reporter reporter_;
    const std::function<void(const pmt::pmt_t&)> on_change_ =
        reporter_.guarded([this](const pmt::pmt_t& message) { receive_change(message, framer_); });
    SilentInputWatch silent_inputs_;
    PulseTagWriter tag_writer_;
    bool failed_ = false;
    std::string reported_; ///< An error that outlasts a lock() is told only once.
    bool warned_ = false;
    bool warned_of_tags_ = false;

    mutable std::mutex mutex_;
    FramerStats stats_;

    RingWindow window_; ///< Its callback uses the members above, so it comes last.
};

} // namespace

pulse_framer::sptr pulse_framer::make(double sample_rate, double pri, std::size_t samples_per_pulse,
                                      ::pulsecomp::FramerOptions options) {
    const std::size_t sample_size = size_of(options.input_format);
    Framer framer(sample_rate, pri, samples_per_pulse, std::move(options));
    std::vector<int> item_sizes(framer.options().channels,
                                static_cast<int>(samples_per_pulse * sample_size));
    if (const std::size_t loopback = framer.options().loopback; loopback != 0) {
        item_sizes.push_back(static_cast<int>(loopback * sample_size));
    }
    std::size_t ring_bytes = 0;
    for (const std::size_t item_size : item_sizes) {
        ring_bytes += std::max(4 * item_size, std::lcm(item_size, 4096));
    }
    ::pulsecomp::check_host_memory("the ring of pulses", ring_bytes);
    return gnuradio::make_block_sptr<pulse_framer_impl>(
        std::move(framer), static_cast<int>(item_sizes.size()), sample_size, item_sizes);
}

} // namespace gr::pulsecomp
