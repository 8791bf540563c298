#include "blocks/presum_tags.h"

#include "blocks/radio_stream.h"
#include "blocks/tags.h"

#include <algorithm>

namespace gr::pulsecomp {

bool PresumTags::is_even(const std::vector<Pulse>& sum) {
    const auto step = [&](std::size_t n) { return *sum[n].index - *sum[n - 1].index; };
    for (std::size_t n = 1; n < sum.size(); ++n) {
        stride_ = step(n) > 0 ? std::min(stride_, step(n)) : stride_;
    }
    for (std::size_t n = 1; n < sum.size(); ++n) {
        if (sum[n].uneven || step(n) != stride_) {
            return false;
        }
    }
    return true;
}

void PresumTags::merge(std::vector<gr::tag_t>& tags, std::uint64_t first, std::size_t items,
                       std::size_t presum) {
    std::ranges::stable_sort(tags, {}, &gr::tag_t::offset);
    std::vector<gr::tag_t> merged;
    std::vector<Pulse> sum;
    for (auto from = tags.begin(); from != tags.end();) {
        const std::uint64_t begin = from->offset - (from->offset - first) % presum;
        const auto until = std::find_if(
            from, tags.end(), [&](const gr::tag_t& tag) { return tag.offset >= begin + presum; });
        const std::ranges::subrange own(std::exchange(from, until), until);

        sum.assign(std::min<std::uint64_t>(presum, first + items - begin), {});
        for (const gr::tag_t& tag : own) {
            Pulse& pulse = sum[tag.offset - begin];
            if (tag.key == tags::pulse_index && pmt::is_uint64(tag.value)) {
                pulse.index = pmt::to_uint64(tag.value);
            } else if (tag.key == tags::pulse_time && is_time_tag(tag.value)) {
                pulse.time = tag.value;
            }
            pulse.uneven |= tag.key == tags::pulse_break;
        }
        if (!std::ranges::all_of(sum, [](const Pulse& p) { return p.index && p.time; })) {
            merged.append_range(own);
            continue;
        }

        const auto add = [&](const pmt::pmt_t& key, const pmt::pmt_t& value) {
            gr::tag_t& tag = merged.emplace_back();
            tag.offset = begin;
            tag.key = key;
            tag.value = value;
        };
        const ::pulsecomp::RadioTime start = read_time_tag(sum[0].time);
        long double later = 0;
        for (const Pulse& pulse : sum) {
            later += read_time_tag(pulse.time).samples_since(start, 1) / sum.size();
        }
        add(tags::pulse_index, pmt::from_uint64(*sum[0].index));
        add(tags::pulse_time, time_tag(start.after(static_cast<double>(later))));
        const bool uneven = !is_even(sum);
        const bool after_uneven = std::exchange(after_uneven_, uneven);
        if ((uneven || after_uneven) && std::ranges::none_of(sum, &Pulse::uneven)) {
            add(tags::pulse_break, pmt::intern("uneven"));
        }
        std::ranges::copy_if(own, std::back_inserter(merged), [](const gr::tag_t& tag) {
            return tag.key != tags::pulse_index && tag.key != tags::pulse_time;
        });
    }
    tags = std::move(merged);
}

} // namespace gr::pulsecomp
