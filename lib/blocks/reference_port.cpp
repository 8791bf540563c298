#include "blocks/reference_port.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace gr::pulsecomp {
namespace {

template <class T>
std::vector<::pulsecomp::Sample> narrowed(const std::vector<T>& values) {
    return {values.begin(), values.end()};
}

std::vector<::pulsecomp::Sample> samples_in(const std::string& name, const pmt::pmt_t& vector) {
    if (pmt::is_c32vector(vector)) {
        return pmt::c32vector_elements(vector);
    }
    if (pmt::is_c64vector(vector)) {
        return narrowed(pmt::c64vector_elements(vector));
    }
    if (pmt::is_f32vector(vector)) {
        return narrowed(pmt::f32vector_elements(vector));
    }
    if (pmt::is_f64vector(vector)) {
        return narrowed(pmt::f64vector_elements(vector));
    }
    if (!pmt::is_vector(vector)) {
        throw std::invalid_argument(name + " must be a vector of real or complex numbers");
    }
    std::vector<::pulsecomp::Sample> samples;
    for (std::size_t n = 0; n < pmt::length(vector); ++n) {
        samples.emplace_back(pmt::to_complex(pmt::vector_ref(vector, n)));
    }
    return samples;
}

} // namespace

ReferenceChange change_from(const pmt::pmt_t& message, std::size_t bank) {
    const bool is_pdu = pmt::is_pair(message);
    ReferenceChange change{
        samples_in("a reference, alone or in a PDU,", is_pdu ? pmt::cdr(message) : message), {}};
    ::pulsecomp::Filter& filter = change.reference;
    filter.bank = bank;
    const auto field = [&](const char* key) {
        const bool has_metadata = is_pdu && pmt::is_dict(pmt::car(message));
        return has_metadata ? pmt::dict_ref(pmt::car(message), pmt::intern(key), nullptr) : nullptr;
    };
    if (const pmt::pmt_t value = field("pulse_index")) {
        change.pulse_index = pmt::to_uint64(value);
    }
    if (const pmt::pmt_t value = field("lead")) {
        filter.lead = pmt::to_uint64(value);
    }
    if (const pmt::pmt_t value = field("cycle")) {
        filter.cycle = pmt::to_uint64(value);
    }
    if (const pmt::pmt_t value = field("phases")) {
        filter.phases = samples_in("phases", value);
    }
    if (const pmt::pmt_t value = field("waveform")) {
        filter.waveform = samples_in("waveform", value);
    }
    return change;
}

pmt::pmt_t to_message(const ReferenceChange& change) {
    const ::pulsecomp::Filter& filter = change.reference;
    const auto vector = [](const std::vector<::pulsecomp::Sample>& samples) {
        return pmt::init_c32vector(samples.size(), samples.data());
    };
    pmt::pmt_t metadata = pmt::make_dict();
    const auto add = [&](const char* key, const pmt::pmt_t& value) {
        metadata = pmt::dict_add(metadata, pmt::intern(key), value);
    };
    add("lead", pmt::from_uint64(filter.lead));
    add("cycle", pmt::from_uint64(filter.cycle));
    if (change.pulse_index) {
        add("pulse_index", pmt::from_uint64(*change.pulse_index));
    }
    if (!filter.phases.empty()) {
        add("phases", vector(filter.phases));
    }
    if (!filter.waveform.empty()) {
        add("waveform", vector(filter.waveform));
    }
    return pmt::cons(metadata, vector(filter.taps));
}

ReferencePort::ReferencePort(gr::block& block, Reporter& reporter, std::size_t bank,
                             double max_latency, std::function<void(const ReferenceChange&)> apply)
    : block_(block), reporter_(reporter), bank_(bank), patience_(max_latency),
      apply_(std::move(apply)) {
    block.message_port_register_in(tags::reference);
    block.set_msg_handler(tags::reference,
                          reporter.guarded([this](const pmt::pmt_t& message) { handle(message); }));
}

void ReferencePort::catch_up(const std::function<std::uint64_t()>& latest_index) {
    handle_waiting_changes(block_, [this](const pmt::pmt_t& message) {
        reporter_.guarded([this](const pmt::pmt_t& each) { handle(each); })(message);
    });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
        return std::ranges::none_of(waiting_, [&](const ReferenceChange& change) {
            return change.pulse_index && *change.pulse_index <= latest_index();
        });
    });
}

void ReferencePort::handle(const pmt::pmt_t& message) {
    ReferenceChange change = change_from(message, bank_);
    change.reference.validate();
    const bool named = change.pulse_index.has_value();
    std::unique_lock lock(mutex_);
    if (!worker_.joinable()) {
        worker_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
    }
    // A change overrules those that were to begin with it or after it.
    while (waiting_.size() > 1 && waiting_.back().pulse_index >= change.pulse_index) {
        waiting_.pop_back();
    }
    if (waiting_.size() == most_waiting_changes) {
        throw std::invalid_argument("changes come faster than they can be prepared");
    }
    // Waiting behind an earlier reference too would hold the stream up for as long as they come.
    const bool was_busy = !waiting_.empty();
    waiting_.push_back(std::move(change));
    changed_.notify_all();
    if (named) {
        return;
    }
    const auto idle = [this] { return waiting_.empty(); };
    // The scheduler does no work while messages wait, so a strobe could put the start off for ever.
    constexpr std::size_t most_waits_at_start = 4;
    waits_at_start_ = block_.nitems_read(0) == 0 ? waits_at_start_ + 1 : 0;
    if (waits_at_start_ > 0 && waits_at_start_ <= most_waits_at_start) {
        changed_.wait(lock, idle);
    } else if (!was_busy) {
        changed_.wait_for(lock, patience_, idle);
    }
}

void ReferencePort::serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); }) &&
           !stop.stop_requested()) {
        const ReferenceChange& change = waiting_.front();
        lock.unlock();
        try {
            apply_(change);
        } catch (const std::exception& error) {
            reporter_.ignored(error.what());
        }
        lock.lock();
        waiting_.pop_front();
        changed_.notify_all();
    }
}

} // namespace gr::pulsecomp
