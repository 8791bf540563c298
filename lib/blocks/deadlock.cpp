#include "blocks/deadlock.h"

#include "runtime/ring_size.h"

#include <fmt/core.h>
#include <gnuradio/block_detail.h>

#include <algorithm>
#include <utility>

namespace gr::pulsecomp {
namespace {

bool is_full(gr::buffer* ring) {
    const gr::thread::scoped_lock lock(*ring->mutex());
    return std::cmp_less(ring->space_available(), graph::least_room(*ring->link()));
}

/// An output on which `block` has too little room to be called, or null.
gr::buffer* full_output_of(const gr::block& block) {
    const auto outputs = graph::outputs_of(block);
    const auto full = std::ranges::find_if(outputs, is_full);
    return full != outputs.end() ? *full : nullptr;
}

/// Whether a ring's writer waits for this reader.
bool holds_up_writer(const gr::buffer_reader& input) {
    const gr::buffer_sptr ring = input.buffer();
    if (!is_full(ring.get())) {
        return false;
    }
    const gr::thread::scoped_lock lock(*ring->mutex());
    return std::ranges::none_of(graph::readers_of(*ring), [&](const gr::buffer_reader* other) {
        return other->items_available() > input.items_available();
    });
}

/// About how many items on `fork` it takes to give `block` this many. The counts so far give the
/// ratio of the two rates. Before the block's first item, the items' sizes must do.
std::size_t items_at_fork(gr::buffer& fork, const gr::block& block, std::size_t items) {
    const gr::buffer_sptr ring = graph::inputs_of(block).front()->buffer();
    return ring->nitems_written() > 0
               ? static_cast<std::size_t>(static_cast<double>(items) *
                                          static_cast<double>(fork.nitems_written()) /
                                          static_cast<double>(ring->nitems_written()))
               : items * ring->get_sizeof_item() / fork.get_sizeof_item();
}

/// `starved` is an input of `join` that has too few items for it to be called.
std::optional<Deadlock> deadlock_at(gr::block& join, const gr::buffer_reader* starved,
                                    const InputNeed& need_of) {
    const graph::Blocks feeders = graph::upstream_of(*starved->buffer()->link());
    const auto may_give_more = [](const gr::block* block) {
        return block->detail()->source_p() && !block->detail()->done() && !full_output_of(*block);
    };
    if (std::ranges::any_of(feeders, may_give_more)) {
        return std::nullopt;
    }
    for (gr::block* fork : feeders) {
        gr::buffer* const full_ring = full_output_of(*fork);
        const graph::Blocks fed = full_ring ? graph::downstream_of(*fork) : graph::Blocks{};
        if (std::ranges::any_of(graph::inputs_of(join), [&](const gr::buffer_reader* other) {
                return other != starved && holds_up_writer(*other) &&
                       std::ranges::contains(fed, other->buffer()->link().get());
            })) {
            Deadlock found{fork, full_ring, &join, items_at_fork(*full_ring, join, need_of(join))};
            for (const gr::block* block : feeders) {
                if (block != fork && std::ranges::contains(fed, block)) {
                    found.need += items_at_fork(*full_ring, *block, need_of(*block));
                }
            }
            return found;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<Deadlock> find_deadlock(const graph::Blocks& blocks, const InputNeed& need_of) {
    for (gr::block* join : blocks) {
        const auto inputs = graph::inputs_of(*join);
        for (gr::buffer_reader* input : inputs) {
            gr::thread::scoped_lock lock(*input->mutex());
            const bool starved =
                !input->done() && std::cmp_less(input->items_available(), need_of(*join));
            lock.unlock();
            if (auto found = starved && inputs.size() > 1 ? deadlock_at(*join, input, need_of)
                                                          : std::nullopt) {
                return found;
            }
        }
    }
    return std::nullopt;
}

std::string Deadlock::explain() const {
    constexpr std::size_t ample_bytes = 8UZ << 20;
    const std::size_t item_bytes = full_ring->get_sizeof_item();
    const std::size_t least = std::max<std::size_t>(need, full_ring->bufsize()) + 1;
    const auto fits = [&](std::size_t items) {
        try {
            ::pulsecomp::check_ring("fork", graph::outputs_of(*fork).size(), items, item_bytes, 1);
            return true;
        } catch (const std::invalid_argument&) {
            return false;
        }
    };
    std::size_t items = std::max(4 * least, ample_bytes / item_bytes);
    while (items > least && !fits(items)) {
        items = std::max(items / 2, least);
    }
    const std::string cure =
        fits(items)
            ? fmt::format("Give {} a min_output_buffer (Minoutbuf) of {}, which takes {} MiB",
                          fork->alias(), items, ::pulsecomp::ring_bytes(items, item_bytes) >> 20)
            : "No buffer that fits in memory is enough, so end each branch in its own sink";
    return fmt::format("Two branches wait for each other where they meet again, at {}: one needs "
                       "more input, but the buffer of {} is full of what the other has yet to "
                       "read. {}. If the branches give items at different rates, they cannot meet.",
                       join->alias(), fork->alias(), cure);
}

void Deadlock::end_flowgraph() const {
    for (gr::buffer_reader* input : graph::inputs_of(*join)) {
        input->set_done(true);
    }
}

} // namespace gr::pulsecomp
