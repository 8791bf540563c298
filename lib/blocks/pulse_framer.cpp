#include <gnuradio/pulsecomp/pulse_framer.h>

#include "blocks/log.h"
#include "blocks/radio_stream.h"
#include "blocks/tags.h"
#include "framing/framer.h"

#include <pulsecomp/limits.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <fmt/core.h>

#include <deque>
#include <mutex>
#include <numeric>
#include <tuple>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Framer;
using ::pulsecomp::FramerStats;
using ::pulsecomp::PulseFacts;
using ::pulsecomp::StreamEvent;

class pulse_framer_impl final : public pulse_framer {
public:
    pulse_framer_impl(Framer framer, int ports, std::size_t sample_size,
                      const std::vector<int>& item_sizes)
        : gr::block("pulse_framer",
                    gr::io_signature::make(ports, ports, static_cast<int>(sample_size)),
                    gr::io_signature::makev(ports, ports, item_sizes)),
          framer_(std::move(framer)), passing_(ports), stats_(framer_.stats()) {
        if (!framer_.options().tag.empty()) {
            start_key_ = pmt::intern(framer_.options().tag);
        }
        set_tag_propagation_policy(TPP_DONT);
        enlarge_output_rings(*this, ports, std::ranges::max(item_sizes));
        // The scheduler uses this ratio for nothing here but to size the input ring, to twice it.
        // A throttle or a sound card fills half a ring at a time, so slow streams get small ones.
        const auto brief = static_cast<std::size_t>(stats_.sample_rate * 0.05);
        set_relative_rate(1, std::max(std::min(brief, radio_ring_bytes / 2 / sample_size),
                                      framer_.most_needed()));
    }

    FramerStats stats() const override {
        const std::lock_guard lock(mutex_);
        return stats_;
    }

    bool start() override {
        first_item_.reset();
        axis_.reset();
        std::ranges::fill(passing_, std::deque<gr::tag_t>{});
        failed_ = warned_ = false;
        {
            const std::lock_guard lock(mutex_);
            stats_.error.clear();
        }
        guarded([this] {
            framer_.restart();
            check_radio();
        });
        return true;
    }

    bool stop() override {
        guarded([this] { framer_.check_timestamps(); });
        return true;
    }

    void forecast(int /*noutput_items*/, gr_vector_int& required) override {
        for (unsigned port = 0; port < required.size(); ++port) {
            required[port] = detail()->input(port)->done() ? 1 : static_cast<int>(framer_.needed());
        }
    }

    int general_work(int noutput_items, gr_vector_int& ninput_items, gr_vector_const_void_star& in,
                     gr_vector_void_star& out) override {
        if (failed_) {
            return WORK_DONE;
        }
        if (!first_item_) {
            first_item_ = read_until_ = nitems_read(0);
        }
        const int available = std::ranges::min(ninput_items);
        guarded([&] { read_tags(nitems_read(0) + available); });
        if (failed_) {
            return WORK_DONE;
        }
        guarded([&] {
            const bool last = ends_after(available);
            consume_each(
                static_cast<int>(framer_.process(in, available, last, out, noutput_items)));
        });
        for (std::size_t n = 0; n < framer_.pulses().size(); ++n) {
            write_tags(framer_.pulses()[n], nitems_written(0) + n);
            pass_tags_on(framer_.end_items()[n], nitems_written(0) + n);
        }
        report();
        return static_cast<int>(framer_.pulses().size());
    }

private:
    /// Tags that wait for a pulse to ride on. Without a limit they would pile up when none comes.
    static constexpr std::size_t most_passing_tags = 1 << 16;

    template <class Step>
    void guarded(Step step) {
        try {
            step();
        } catch (const std::exception& error) {
            if (!std::exchange(failed_, true)) {
                log_error(*d_logger, error.what());
                const std::lock_guard lock(mutex_);
                stats_.error = error.what();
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
        for (unsigned port = 0; port < passing_.size(); ++port) {
            const gr::buffer_reader_sptr input = detail()->input(port);
            const gr::thread::scoped_lock lock(*input->mutex());
            if (input->done() && input->items_available() == available) {
                return true;
            }
        }
        return false;
    }

    void read_tags(std::uint64_t until) {
        for (unsigned port = 0; port < passing_.size(); ++port) {
            get_tags_in_range(found_, port, read_until_, until);
            for (gr::tag_t& tag : found_) {
                tag.offset -= *first_item_;
                if (port == 0) {
                    note(tag);
                }
                if (!is_replaced(tag.key)) {
                    passing_[port].push_back(tag);
                }
                if (passing_[port].size() > most_passing_tags) {
                    passing_[port].pop_front();
                }
            }
        }
        read_until_ = until;
    }

    void note(const gr::tag_t& tag) {
        using Kind = StreamEvent::Kind;
        if (tag.key == tags::rx_time) {
            framer_.note(
                {.item = tag.offset, .kind = Kind::time, .time = read_time_tag(tag.value)});
        } else if (tag.key == tags::rx_rate) {
            framer_.note({tag.offset, Kind::rate, read_number(tag.key, tag.value)});
        } else if (tag.key == tags::repeat) {
            framer_.note({tag.offset, Kind::repeat});
        }
        if (tag.key == start_key_) {
            framer_.note({tag.offset, Kind::start});
        }
    }

    /// Whether the tags that this block writes say the same for pulses.
    static bool is_replaced(const pmt::pmt_t& key) {
        return key == tags::rx_time || key == tags::rx_rate || key == tags::pulse_index ||
               key == tags::pulse_time || key == tags::range_axis;
    }

    void write_tags(const PulseFacts& pulse, std::uint64_t offset) {
        const auto add = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
            for (unsigned port = 0; port < passing_.size(); ++port) {
                add_item_tag(port, offset, key, value);
            }
        };
        add(tags::pulse_index, pmt::from_uint64(pulse.index));
        add(tags::pulse_time, time_tag(pulse.time));
        if (pulse.lost_samples > 0) {
            add(tags::lost_samples, pmt::from_uint64(pulse.lost_samples));
        }
        if (pulse.damaged) {
            add(tags::missing_samples, pmt::from_uint64(pulse.missing_samples));
        }
        if (pulse.uneven) {
            add(tags::pulse_break, pmt::intern(std::string(pulse.break_reason)));
        }
        // Each new second repeats the axis, for a host that joins the stream late.
        const std::tuple axis(pulse.t0, pulse.sample_rate, pulse.time.seconds);
        if (std::exchange(axis_, axis) != axis) {
            const auto t0 = pmt::dict_add(pmt::make_dict(), tags::t0, pmt::mp(pulse.t0));
            add(tags::range_axis, pmt::dict_add(t0, tags::sample_rate, pmt::mp(pulse.sample_rate)));
        }
    }

    /// Moves the waiting tags of the input items before `end_item` onto the pulse at `offset`.
    void pass_tags_on(std::uint64_t end_item, std::uint64_t offset) {
        for (unsigned port = 0; port < passing_.size(); ++port) {
            auto& waiting = passing_[port];
            for (; !waiting.empty() && waiting.front().offset < end_item; waiting.pop_front()) {
                waiting.front().offset = offset;
                add_item_tag(port, waiting.front());
            }
        }
    }

    void report() {
        if (const bool starved = framer_.starved(); !std::exchange(warned_, starved) && starved) {
            log_warning(*d_logger,
                        "samples arrive, but no pulse is found in them; check that the "
                        "transmitter runs, and the tag, reference or epoch that marks a pulse");
        }
        FramerStats now = framer_.stats();
        const std::lock_guard lock(mutex_);
        if (now.sample_rate != stats_.sample_rate) {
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
    std::optional<std::uint64_t> first_item_;
    std::uint64_t read_until_ = 0;
    std::vector<gr::tag_t> found_;
    std::vector<std::deque<gr::tag_t>> passing_;
    std::optional<std::tuple<double, double, std::int64_t>> axis_;
    bool failed_ = false;
    bool warned_ = false;

    mutable std::mutex mutex_;
    FramerStats stats_;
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
