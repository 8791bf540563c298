#include "blocks/reporter.h"

#include "blocks/log.h"

#include <fmt/core.h>

#include <bit>

namespace gr::pulsecomp {
namespace {

const pmt::pmt_t status_port = pmt::intern("status");

} // namespace

Reporter::Reporter(gr::block& block, gr::logger& log) : block_(block), log_(log) {
    block_.message_port_register_out(status_port);
}

pmt::pmt_t Reporter::send(const char* event, const std::string& message,
                          const ::pulsecomp::Fault* fault) {
    pmt::pmt_t status = pmt::make_dict();
    const auto add = [&](const char* key, const std::string& text) {
        status = pmt::dict_add(status, pmt::intern(key), pmt::intern(text));
    };
    add("event", event);
    add("message", message);
    if (fault != nullptr) {
        add("stage", fault->stage);
        add("error", fault->error);
        add("cause", fault->cause);
        status = pmt::dict_add(status, pmt::intern("sticky"), pmt::from_bool(fault->sticky));
    }
    block_.message_port_pub(status_port, status);
    return status;
}

pmt::pmt_t Reporter::fault(const ::pulsecomp::Fault& fault) {
    // A card that fails over and over must not fill the disk with its log.
    logged_last_fault_ = ++faults_ <= 16 || std::has_single_bit(faults_) || fault.sticky;
    if (logged_last_fault_) {
        log_warning(log_, fmt::format("GPU fault {}; the CPU carries on with nothing lost. {}",
                                      faults_, fault.message()));
    }
    return send("fault", fault.message(), &fault);
}

pmt::pmt_t Reporter::recovered() {
    const std::string message = "Back on the GPU.";
    if (logged_last_fault_) {
        log_info(log_, message);
    }
    return send("recovered", message);
}

void Reporter::advise(const char* event, const std::string& advice) {
    log_error(log_, advice);
    send(event, advice);
}

void Reporter::stopped(const std::exception& error) {
    log_error(log_, fmt::format("Stopping. {}", error.what()));
    const auto* device_error = dynamic_cast<const ::pulsecomp::DeviceError*>(&error);
    send("stopped", error.what(), device_error != nullptr ? &device_error->fault() : nullptr);
}

void Reporter::ignored(const std::string& reason) {
    log_warning(log_, fmt::format("Ignoring a message: {}", reason));
    send("ignored", reason);
}

std::function<void(const pmt::pmt_t&)>
Reporter::guarded(std::function<void(const pmt::pmt_t&)> handler) {
    return [this, handler = std::move(handler)](const pmt::pmt_t& message) {
        try {
            handler(message);
        } catch (const std::exception& error) {
            ignored(error.what());
        }
    };
}

} // namespace gr::pulsecomp
