#include "blocks/lock_survey.h"

#include "blocks/radio_stream.h"
#include "blocks/stream_graph.h"
#include "blocks/tags.h"

#include <array>
#include <cmath>
#include <string_view>
#include <utility>

namespace gr::pulsecomp {
namespace {

/// Whether a source waits while the flowgraph is locked, as a radio does not.
bool waits_while_locked(const gr::block& source) {
    constexpr std::array<std::string_view, 7> names = {
        "file_source", "file_meta_source", "wavfile_source", "vector_source",
        "null_source", "recording_source", "echo_simulator"};
    return std::ranges::contains(names, source.name());
}

/// The timestamps on the next `items` of an input.
std::vector<gr::tag_t> stamps_on(const gr::block& block, int port, int items) {
    std::vector<gr::tag_t> found;
    const std::uint64_t first = block.detail()->nitems_read(port);
    block.detail()->get_tags_in_range(found, port, first, first + items, tags::rx_time,
                                      block.unique_id());
    return found;
}

/// The time of the item that would have reached an input next, if it is stamped.
std::optional<::pulsecomp::RadioTime> next_time(const gr::block& block, int port) {
    const gr::buffer_reader& reader = *block.detail()->input(port);
    if (reader.items_available() == 0) {
        const gr::block_sptr writer = reader.buffer()->link();
        return writer->detail()->ninputs() > 0 ? next_time(*writer, 0) : std::nullopt;
    }
    const std::vector<gr::tag_t> stamps = stamps_on(block, port, 1);
    if (stamps.empty() || !is_time_tag(stamps[0].value)) {
        return std::nullopt;
    }
    return read_time_tag(stamps[0].value);
}

/// The items that are on their way to an input, in the rings between it and its source. Clears
/// `exact` if the stream may lose more or fewer than that.
double items_before(const gr::block& block, int port, bool& exact) {
    gr::buffer_reader& reader = *block.detail()->input(port);
    const gr::block_sptr writer = reader.buffer()->link();
    const int inputs = writer->detail()->ninputs();
    exact = exact && stamps_on(block, port, reader.items_available()).empty() &&
            (inputs == 0 ? waits_while_locked(*writer) : inputs == 1);
    const double further = inputs == 0 ? 0 : items_before(*writer, 0, exact);
    return reader.items_available() + further * writer->relative_rate();
}

/// The items of a block's outputs that are on their way along its longest branch. The count
/// ends at a block that keeps its own, as the detector does.
double items_after(const gr::block& block) {
    double most = 0;
    for (gr::buffer* ring : graph::outputs_of(block)) {
        for (const gr::buffer_reader* reader : graph::readers_of(*ring)) {
            const gr::block_sptr next = reader->link();
            const double further =
                next->name() == "pulse_doppler" ? 0 : items_after(*next) / next->relative_rate();
            most = std::max(most, reader->items_available() + further);
        }
    }
    return most;
}

} // namespace

void LockSurvey::count_rings() {
    counted_.reset();
    if (!block_.detail() || block_.detail() != detail_.lock()) {
        return;
    }
    try {
        ::pulsecomp::Interruption cost{.items = {}, .times = {}, .exact = true};
        for (int port = 0; port < block_.detail()->ninputs(); ++port) {
            const double items = items_before(block_, port, cost.exact);
            cost.exact = cost.exact && items == std::round(items);
            cost.items.push_back(std::llround(items));
            cost.times.push_back(next_time(block_, port));
        }
        counted_ = cost;
        counted_->pulses = std::llround(items_after(block_));
    } catch (const std::bad_weak_ptr&) {
        return; // A neighbour from an earlier run no longer exists.
    }
}

std::optional<::pulsecomp::Interruption> LockSurvey::at_start() {
    std::vector<long> sources;
    for (int port = 0; port < block_.detail()->ninputs(); ++port) {
        sources.push_back(source_of(block_, port).unique_id());
    }
    const bool same_run = std::exchange(detail_, block_.detail()).lock() == block_.detail();
    const bool same_sources = std::exchange(sources_, sources) == sources;
    auto cost = std::exchange(counted_, std::nullopt);
    if (cost && block_.detail()->nitems_read(0) > 0) {
        // This scheduler has left the rings as they were.
        std::ranges::fill(cost->items, 0);
        cost->pulses = 0;
    }
    return same_run && same_sources ? cost : std::nullopt;
}

} // namespace gr::pulsecomp
