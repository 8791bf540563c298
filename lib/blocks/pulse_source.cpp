#include <gnuradio/pulsecomp/pulse_source.h>

#include "blocks/announcer.h"
#include "blocks/radio_stream.h"
#include "blocks/ring_window.h"
#include "blocks/tags.h"
#include "framing/pulse_train.h"

#include <gnuradio/io_signature.h>

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::PulseTrain;

class pulse_source_impl final : public pulse_source {
public:
    explicit pulse_source_impl(PulseTrain train)
        : gr::sync_block("pulse_source", gr::io_signature::make(0, 0, 0),
                         gr::io_signature::make(1, 1, sizeof(gr_complex))),
          train_(std::move(train)) {
        if (!train_.options().length_tag.empty()) {
            length_key_ = pmt::intern(train_.options().length_tag);
        }
        if (train_.options().mode == ::pulsecomp::Transmit::continuous) {
            window_.enlarge_outputs(1, sizeof(gr_complex));
        }
    }

    /// The scheduler calls this before it makes the ring, whose size the user may have chosen.
    bool check_topology(int /*ninputs*/, int /*noutputs*/) override {
        if (min_output_buffer(0) <= 0 && max_output_buffer(0) <= 0) {
            const std::lock_guard lock(mutex_);
            size_ring_for_bursts(train_.length());
        }
        return true;
    }

    std::uint64_t set_reference(const ::pulsecomp::Filter& reference,
                                std::optional<std::uint64_t> pulse_index) override {
        ::pulsecomp::Filter pulses = train_.pulses_for(reference);
        return announcer_.change(
            {reference, pulse_index},
            {mutex_, [&] { return train_.earliest_pulse(); },
             [&](std::uint64_t first) { train_.switch_to(std::move(pulses), first); }});
    }

    void set_start_time(double seconds) override {
        const std::lock_guard lock(mutex_);
        train_.set_start_time(seconds);
    }

    std::uint64_t pulses() const override {
        const std::lock_guard lock(mutex_);
        return train_.pulses();
    }

    bool start() override {
        window_.start();
        announcer_.start();
        announcer_.follow();
        const std::lock_guard lock(mutex_);
        train_.restart();
        return true;
    }

    bool stop() override {
        window_.stop();
        announcer_.stop();
        return true;
    }

    int work(int noutput_items, gr_vector_const_void_star& /*in*/,
             gr_vector_void_star& out) override {
        const std::lock_guard lock(mutex_);
        const std::size_t count = train_.generate(
            {static_cast<gr_complex*>(out[0]), static_cast<std::size_t>(noutput_items)});
        const std::uint64_t first = nitems_written(0);
        for (const PulseTrain::Start& pulse : train_.starts()) {
            const std::uint64_t offset = first + pulse.offset;
            add_item_tag(0, offset, tags::pulse_index, pmt::from_uint64(pulse.index));
            if (pulse.time) {
                add_item_tag(0, offset, tags::tx_sob, pmt::PMT_T);
                add_item_tag(0, offset, tags::tx_time, time_tag(*pulse.time));
            }
            if (length_key_) {
                add_item_tag(0, offset, length_key_,
                             pmt::from_long(static_cast<long>(pulse.length)));
            }
        }
        for (const std::size_t offset : train_.closes()) {
            add_item_tag(0, first + offset, tags::tx_eob, pmt::PMT_T);
        }
        return count > 0 ? static_cast<int>(count) : WORK_DONE;
    }

private:
    /// UHD's sink copies and sorts every tag in its ring for each burst that it sends, so its rate
    /// falls in proportion to the bursts that wait there.
    void size_ring_for_bursts(std::size_t length) {
        constexpr std::size_t waiting_bursts = 10;
        constexpr std::size_t stock_ring_bytes = 1 << 16;
        const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
        const std::size_t wanted =
            std::min(waiting_bursts * length * sizeof(gr_complex), RingWindow::fast_ring_bytes);
        const std::size_t bytes = std::max(wanted / page * page, page);
        // The scheduler only lowers its stock size to a maximum, and only raises it to a minimum.
        if (bytes < stock_ring_bytes) {
            set_max_output_buffer(0, static_cast<long>(bytes / sizeof(gr_complex)));
        } else {
            window_.enlarge_outputs(1, sizeof(gr_complex), bytes);
        }
    }

    mutable std::mutex mutex_;
    PulseTrain train_;
    pmt::pmt_t length_key_;
    Announcer announcer_{*this};
    RingWindow window_{*this};
};

} // namespace

pulse_source::sptr pulse_source::make(const ::pulsecomp::Filter& reference, double sample_rate,
                                      double pri, ::pulsecomp::SourceOptions options) {
    return gnuradio::make_block_sptr<pulse_source_impl>(
        PulseTrain(reference, sample_rate, pri, std::move(options)));
}

} // namespace gr::pulsecomp
