#include "blocks/announcer.h"

#include "blocks/tags.h"

#include <fmt/core.h>
#include <gnuradio/block_registry.h>

#include <stdexcept>
#include <utility>

namespace gr::pulsecomp {
namespace {

/// Null if the block with this alias is not one of ours, or is gone since it subscribed.
std::shared_ptr<Listener> listener_named(const pmt::pmt_t& alias) {
    try {
        return std::dynamic_pointer_cast<Listener>(global_block_registry.block_lookup(alias));
    } catch (const std::exception&) {
        return nullptr;
    }
}

} // namespace

Announcer::Announcer(gr::block& block) : block_(block) {
    block_.message_port_register_out(tags::reference);
}

void Announcer::start() {
    const std::lock_guard lock(mutex_);
    running_ = true;
    for (const ReferenceChange& change : std::exchange(unsent_, {})) {
        block_.message_port_pub(tags::reference, to_message(change));
    }
}

void Announcer::stop() {
    const std::lock_guard lock(mutex_);
    running_ = false;
    listeners_.clear();
}

std::uint64_t Announcer::change(const ReferenceChange& change, const Transmitter& transmitter) {
    const std::lock_guard in_order(changing_);
    prepare(change.reference);
    const std::lock_guard lock(transmitter.mutex);
    const std::uint64_t earliest = transmitter.next_pulse();
    const std::uint64_t first = change.pulse_index.value_or(next_boundary(earliest));
    if (first < earliest) {
        throw std::invalid_argument(fmt::format(
            "pulse_index is {}, but the pulses before {} have been made already", first, earliest));
    }
    transmitter.switch_at(first);
    announce({change.reference, first});
    return first;
}

/// Until the flowgraph starts, nothing is wired to the port.
void Announcer::announce(const ReferenceChange& change) {
    const std::lock_guard lock(mutex_);
    if (running_) {
        block_.message_port_pub(tags::reference, to_message(change));
    } else {
        std::erase_if(unsent_, [&](const ReferenceChange& earlier) {
            return earlier.pulse_index >= change.pulse_index;
        });
        unsent_.push_back(change);
    }
}

void Announcer::follow() {
    std::vector<std::weak_ptr<Listener>> found;
    for (pmt::pmt_t rest = block_.message_subscribers(tags::reference); pmt::is_pair(rest);
         rest = pmt::cdr(rest)) {
        const auto listener = listener_named(pmt::caar(rest));
        if (listener && pmt::cdar(rest) == tags::reference) {
            found.push_back(listener);
            listener->follow();
        }
    }
    const std::lock_guard lock(mutex_);
    listeners_ = std::move(found);
}

void Announcer::prepare(const ::pulsecomp::Filter& reference) {
    for (const auto& listener : listeners()) {
        listener->prepare(reference);
    }
}

/// Listeners whose intervals differ in length may agree only after several rounds, or never.
std::uint64_t Announcer::next_boundary(std::uint64_t pulse_index) const {
    constexpr int most_rounds = 8;
    const auto all = listeners();
    std::uint64_t agreed = pulse_index;
    for (int round = 0; round < most_rounds; ++round) {
        const std::uint64_t offered = agreed;
        for (const auto& listener : all) {
            agreed = listener->next_boundary(agreed);
        }
        if (agreed == offered) {
            return agreed;
        }
    }
    return all.front()->next_boundary(pulse_index);
}

std::vector<std::shared_ptr<Listener>> Announcer::listeners() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Listener>> alive;
    for (const auto& listener : listeners_) {
        if (auto held = listener.lock()) {
            alive.push_back(std::move(held));
        }
    }
    return alive;
}

} // namespace gr::pulsecomp
