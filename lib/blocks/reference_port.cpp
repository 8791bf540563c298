#include "blocks/reference_port.h"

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

::pulsecomp::Filter reference_from(const pmt::pmt_t& message, std::size_t bank) {
    const bool is_pdu = pmt::is_pair(message);
    ::pulsecomp::Filter filter(
        samples_in("a reference, alone or in a PDU,", is_pdu ? pmt::cdr(message) : message));
    filter.bank = bank;
    if (is_pdu && pmt::is_dict(pmt::car(message))) {
        const auto count = [&](const char* key, std::uint64_t otherwise) {
            return pmt::to_uint64(
                pmt::dict_ref(pmt::car(message), pmt::intern(key), pmt::from_uint64(otherwise)));
        };
        filter.lead = count("lead", 0);
        filter.cycle = count("cycle", 1);
        if (const pmt::pmt_t key = pmt::intern("phases");
            pmt::dict_has_key(pmt::car(message), key)) {
            filter.phases =
                samples_in("phases", pmt::dict_ref(pmt::car(message), key, pmt::PMT_NIL));
        }
    }
    return filter;
}

ReferencePort::ReferencePort(gr::block& block, Reporter& reporter, std::size_t bank,
                             double max_latency,
                             std::function<void(const ::pulsecomp::Filter&)> apply)
    : block_(block), reporter_(reporter), bank_(bank), patience_(max_latency),
      apply_(std::move(apply)) {
    const pmt::pmt_t port = pmt::intern("reference");
    block.message_port_register_in(port);
    block.set_msg_handler(port,
                          reporter.guarded([this](const pmt::pmt_t& message) { handle(message); }));
}

void ReferencePort::handle(const pmt::pmt_t& message) {
    ::pulsecomp::Filter filter = reference_from(message, bank_);
    filter.validate();
    std::unique_lock lock(mutex_);
    if (!worker_.joinable()) {
        worker_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
    }
    // Waiting behind an earlier reference too would hold the stream up for as long as they come.
    const bool was_busy = std::exchange(busy_, true);
    waiting_ = std::move(filter);
    changed_.notify_all();
    const auto idle = [this] { return !busy_; };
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
    while (changed_.wait(lock, stop, [this] { return waiting_.has_value(); }) &&
           !stop.stop_requested()) {
        const ::pulsecomp::Filter filter = *std::exchange(waiting_, std::nullopt);
        lock.unlock();
        try {
            apply_(filter);
        } catch (const std::exception& error) {
            reporter_.ignored(error.what());
        }
        lock.lock();
        busy_ = waiting_.has_value();
        changed_.notify_all();
    }
}

} // namespace gr::pulsecomp
