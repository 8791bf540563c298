#include "blocks/calibration_check.h"

#include "blocks/tags.h"
#include "core/positive.h"

#include <pulsecomp/calibration.h>

#include <gnuradio/block_detail.h>

namespace gr::pulsecomp {

void CalibrationCheck::set_rate(double sample_rate) {
    ::pulsecomp::check_positive("the calibration's sample_rate", sample_rate);
    rate_ = sample_rate;
}

void CalibrationCheck::check(double sample_rate) const {
    if (rate_ != 0) {
        ::pulsecomp::Calibration{rate_.load(), {{}}}.validate(sample_rate);
    }
}

void CalibrationCheck::check_tags(gr::block& block, std::size_t items) {
    if (rate_ == 0) {
        return;
    }
    const std::uint64_t first = block.nitems_read(0);
    block.detail()->get_tags_in_range(tags_, 0, first, first + items, block.unique_id());
    for (const gr::tag_t& tag : tags_) {
        pmt::pmt_t rate = tag.key == tags::rx_rate ? tag.value : pmt::PMT_NIL;
        if (tag.key == tags::range_axis && pmt::is_dict(tag.value)) {
            rate = pmt::dict_ref(tag.value, tags::sample_rate, pmt::PMT_NIL);
        }
        if (pmt::is_real(rate) || pmt::is_integer(rate)) {
            check(pmt::to_double(rate));
        }
    }
}

} // namespace gr::pulsecomp
