#include <gnuradio/pulsecomp/matched_filter.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>

#include "blocks/computing_block_impl.h"
#include "blocks/presum_tags.h"
#include "blocks/tags.h"
#include "ops/compress/stream.h"

#include <map>
#include <set>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::CompressionCutter;

/// A range axis whose bin 0 is what was bin `start`. A malformed one passes as it came.
pmt::pmt_t gated_axis(const pmt::pmt_t& axis, std::size_t start) {
    try {
        const double t0 = pmt::to_double(pmt::dict_ref(axis, tags::t0, pmt::PMT_NIL));
        const double rate = pmt::to_double(pmt::dict_ref(axis, tags::sample_rate, pmt::PMT_NIL));
        return pmt::dict_add(axis, tags::t0,
                             pmt::from_double(t0 + static_cast<double>(start) / rate));
    } catch (const pmt::exception&) {
        return axis;
    }
}

/// Both compression blocks. They differ only in their cutter's layout.
template <class Block>
class compression_impl final : public Block, public computing_block_impl {
public:
    compression_impl(const char* name, const std::shared_ptr<CompressionCutter>& cutter)
        : gr::block(name, gr::io_signature::make(0, 0, 0), gr::io_signature::make(0, 0, 0)),
          computing_block_impl(cutter, cutter->first_operation(), cutter->options(), {1, 1}),
          cutter_(*cutter), options_(cutter->options()), presum_tags_(options_.channels) {
        set_fixed_rate(true);
    }

    // These let the scheduler begin its search for work at what the input holds.
    int fixed_rate_ninput_to_noutput(int items) override { return items; }
    int fixed_rate_noutput_to_ninput(int items) override { return items; }

    bool check_topology(int /*inputs*/, int /*outputs*/) override {
        buffers().obey_max_output_buffer();
        return true;
    }

    bool stop() override {
        set_min_noutput_items(0);
        restarts_.clear();
        searched_until_ = 0;
        return computing_block_impl::stop();
    }

private:
    /// Sums begin anew after a lock(). For them to do so when that is replayed, the input seems to
    /// end before a pulse that has the break `restart`.
    Input input() override {
        const Input now = computing_block_impl::input();
        if (options_.presum == 1) {
            return now;
        }
        const std::uint64_t first = nitems_read(0);
        if (const std::uint64_t until = first + now.items; until > searched_until_) {
            get_tags_in_range(tags_, 0, std::max(first, std::exchange(searched_until_, until)),
                              until, tags::pulse_break);
            for (const gr::tag_t& tag : tags_) {
                if (pmt::eq(tag.value, restart_)) {
                    restarts_.insert(tag.offset);
                }
            }
        }
        restarts_.erase(restarts_.begin(), restarts_.upper_bound(first));
        return restarts_.empty() ? now : Input{*restarts_.begin() - first, true};
    }

    void annotate(const ::pulsecomp::StreamCore::Released& released) override {
        // Behind a slow reader, wait for room for a batch rather than compute many small ones.
        set_min_noutput_items(static_cast<int>(std::min(
            {core().full_batch(), buffers().output_size() / 4, buffers().worth_writing()})));
        get_damaged_references(damaged_references_, nitems_read(0),
                               nitems_read(0) + released.consumed);
        for (unsigned channel = 0; channel < options_.channels; ++channel) {
            pass_tags_on(channel, released.consumed);
        }
        if (const std::size_t pulses = released.consumed % options_.presum; pulses != 0) {
            tag_outputs(released.produced - 1, pmt::intern("short_sum"), pmt::from_uint64(pulses));
            // The live run lost these pulses, so their sum must complete no interval.
            if (restarts_.contains(nitems_read(0) + released.consumed)) {
                tag_outputs(released.produced - 1, tags::pulse_break, restart_);
            }
        }
    }

    /// Moves the tags of a channel's next `items` to the outputs that those items went into.
    void pass_tags_on(unsigned channel, std::size_t items) {
        const std::uint64_t first = nitems_read(channel);
        get_tags_in_range(tags_, channel, first, first + items);
        if (!damaged_references_.empty() || !cutter_.released_lost_pulses().empty()) {
            add_damage_of_references(first);
        }
        if (options_.presum > 1) {
            presum_tags_[channel].merge(tags_, first, items, options_.presum);
        }
        const std::size_t ports = cutter_.layout().outputs / options_.channels;
        for (gr::tag_t& tag : tags_) {
            if (options_.gate && pmt::eq(tag.key, tags::range_axis)) {
                tag.value = gated_axis(tag.value, options_.gate->start);
            }
            const std::uint64_t item = (tag.offset - first) / options_.presum;
            for (unsigned port = channel * ports; port < (channel + 1) * ports; ++port) {
                tag.offset = nitems_written(port) + item;
                add_item_tag(port, tag);
            }
        }
    }

    /// Leaves one `missing_samples` in `tags_` for each damaged pulse. A lost reference costs the
    /// whole pulse, and otherwise the pulse's own count comes before that of its reference.
    void add_damage_of_references(std::uint64_t first) {
        std::map<std::uint64_t, pmt::pmt_t> missing;
        for (const gr::tag_t& tag : damaged_references_) {
            missing[first + tag.offset - nitems_read(0)] = tag.value;
        }
        std::erase_if(tags_, [&](const gr::tag_t& tag) {
            const bool damage = tag.key == tags::missing_samples;
            if (damage) {
                missing[tag.offset] = tag.value;
            }
            return damage;
        });
        for (const std::size_t pulse : cutter_.released_lost_pulses()) {
            missing[first + pulse] = pmt::from_uint64(cutter_.samples_per_item());
        }
        for (const auto& [offset, samples] : missing) {
            gr::tag_t& tag = tags_.emplace_back();
            tag.offset = offset;
            tag.key = tags::missing_samples;
            tag.value = samples;
        }
    }

    const CompressionCutter& cutter_;
    const ::pulsecomp::Options& options_;
    std::vector<PresumTags> presum_tags_; ///< For each channel.
    std::vector<gr::tag_t> tags_;
    std::vector<gr::tag_t> damaged_references_;
    const pmt::pmt_t restart_ = pmt::intern("restart");
    std::set<std::uint64_t> restarts_; ///< The input items ahead that have that break.
    std::uint64_t searched_until_ = 0;
};

} // namespace

matched_filter::sptr matched_filter::make(const ::pulsecomp::Reference& reference,
                                          const ::pulsecomp::Options& options) {
    return gnuradio::make_block_sptr<compression_impl<matched_filter>>(
        "matched_filter", std::make_shared<CompressionCutter>(reference, options, std::nullopt));
}

pulse_compressor::sptr pulse_compressor::make(const ::pulsecomp::Reference& reference,
                                              std::size_t samples_per_pulse,
                                              const ::pulsecomp::Options& options) {
    return gnuradio::make_block_sptr<compression_impl<pulse_compressor>>(
        "pulse_compressor",
        std::make_shared<CompressionCutter>(reference, options, samples_per_pulse));
}

} // namespace gr::pulsecomp
