#include <gnuradio/pulsecomp/pdu_compressor.h>

#include "blocks/calibration_check.h"
#include "blocks/radio_stream.h"
#include "blocks/reference_port.h"
#include "core/same_filter.h"
#include "framing/pulse_layout.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/error.h>
#include <pulsecomp/limits.h>

#include <gnuradio/io_signature.h>

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

namespace gr::pulsecomp {
namespace {

using ::pulsecomp::Compressor;
using ::pulsecomp::Filter;
using ::pulsecomp::InputFormat;
using ::pulsecomp::Reference;

constexpr std::array pulse_count_keys{"n_pulse_cpi", "radar:n_pulse_cpi", "radar:num_pulse_cpi"};

/// A PDU, or a bare vector, which gr-plasma sends too.
struct Packet {
    explicit Packet(const pmt::pmt_t& message)
        : metadata(pmt::is_pdu(message) ? pmt::car(message) : pmt::make_dict()),
          vector(pmt::is_pdu(message) ? pmt::cdr(message) : message) {}

    void read(const char* name, std::optional<double>& value) const {
        if (const pmt::pmt_t key = pmt::intern(name); pmt::dict_has_key(metadata, key)) {
            value = read_number(key, pmt::dict_ref(metadata, key, pmt::PMT_NIL));
        }
    }

    void write(const char* name, std::size_t value) {
        metadata = pmt::dict_add(metadata, pmt::intern(name), pmt::mp(static_cast<long>(value)));
    }

    /// The samples and their number. Throws if they are of another type.
    std::pair<const void*, std::size_t> samples(InputFormat format) const {
        const auto elements = [&](bool matches, const std::string& type) {
            std::size_t bytes = 0;
            const void* data = matches ? pmt::uniform_vector_elements(vector, bytes) : nullptr;
            if (bytes == 0 || bytes % size_of(format) != 0) {
                throw std::invalid_argument("expected a PDU that holds samples as " + type);
            }
            return std::pair(data, bytes / size_of(format));
        };
        switch (format) {
        case InputFormat::cf32: return elements(pmt::is_c32vector(vector), "a c32vector");
        case InputFormat::rf32: return elements(pmt::is_f32vector(vector), "an f32vector");
        case InputFormat::ci8: return elements(pmt::is_s8vector(vector), "an s8vector");
        case InputFormat::cu8: return elements(pmt::is_u8vector(vector), "a u8vector");
        default: return elements(pmt::is_s16vector(vector), "an s16vector");
        }
    }

    pmt::pmt_t metadata;
    pmt::pmt_t vector;
};

class pdu_compressor_impl final : public pdu_compressor {
public:
    pdu_compressor_impl(const std::optional<Reference>& reference,
                        std::optional<std::size_t> pulses, ::pulsecomp::Options options)
        : gr::block("pdu_compressor", gr::io_signature::make(0, 0, 0),
                    gr::io_signature::make(0, 0, 0)),
          options_(std::move(options)), reporter_(*this, *d_logger) {
        check_options();
        if (pulses) {
            ::pulsecomp::check_size("pulses", *pulses, ::pulsecomp::max_pulse_length);
            layout_.pulses = static_cast<double>(*pulses);
        }
        if (reference) {
            set_reference(*reference);
        }
        message_port_register_out(out_port_);
        listen("in", [this](const pmt::pmt_t& message) { receive(message); });
        listen("reference", [this](const pmt::pmt_t& message) { receive_reference(message); });
    }

    void set_reference(const Reference& reference) override {
        if (reference.filter() == nullptr) {
            throw std::invalid_argument(
                "pdu_compressor has no input for a Live reference; use pulse_compressor on a "
                "stream of pulses, or send each new reference to the port 'reference'");
        }
        auto next = std::make_shared<Engine>(*reference.filter(), Compressor(reference, options_));
        next->compressor.watch([this](const std::optional<::pulsecomp::Fault>& fault) {
            fault ? reporter_.fault(*fault) : reporter_.recovered();
        });
        const std::lock_guard lock(mutex_);
        if (engine_) {
            earlier_ = totals();
        }
        engine_.swap(next);
    }

    ::pulsecomp::Stats stats() const override {
        const std::lock_guard lock(mutex_);
        return totals();
    }

    void set_calibration_rate(double sample_rate) override { calibration_.set_rate(sample_rate); }

    std::uint64_t refused() const override { return refused_; }

private:
    /// PDUs that may wait for the first reference, since two ports deliver in no fixed order.
    static constexpr std::size_t most_waiting = 256;

    struct Engine {
        Filter reference;
        Compressor compressor;
    };

    /// The reference may come later, and by then an error could only be logged.
    void check_options() const {
        ::pulsecomp::Options any_length = options_;
        any_length.window = {};
        const Compressor trial({1}, any_length);
        trial.bins({.samples = ::pulsecomp::max_pulse_length, .pulses = options_.presum});
    }

    template <class Handler>
    void listen(const char* port, Handler handler) {
        message_port_register_in(pmt::intern(port));
        set_msg_handler(pmt::intern(port), [this, port, handler](const pmt::pmt_t& message) {
            reporting(port, [&] { handler(message); });
        });
    }

    template <class Step>
    void reporting(const char* port, Step step) {
        try {
            step();
        } catch (const ::pulsecomp::DeviceError& error) {
            reporter_.stopped(error);
            const std::lock_guard lock(mutex_);
            earlier_.error = error.what();
            post(pmt::intern("system"), pmt::cons(pmt::intern("done"), pmt::from_long(1)));
        } catch (const std::exception& error) {
            ++refused_;
            reporter_.ignored(fmt::format("on port '{}', {}", port, error.what()));
        }
    }

    ::pulsecomp::Stats totals() const {
        ::pulsecomp::Stats now = engine_ ? engine_->compressor.stats() : ::pulsecomp::Stats{};
        now.samples += earlier_.samples;
        now.batches += earlier_.batches;
        now.faults += earlier_.faults;
        now.last_fault = now.last_fault.empty() ? earlier_.last_fault : now.last_fault;
        now.error = earlier_.error;
        return now;
    }

    std::shared_ptr<Engine> engine() const {
        const std::lock_guard lock(mutex_);
        return engine_;
    }

    void receive_reference(const pmt::pmt_t& message) {
        const auto now = engine();
        Filter next = change_from(message, now ? now->reference.bank : 1).reference;
        const ::pulsecomp::PulseLayout layout = layout_with(Packet(message));
        if (!now || !same_filter(now->reference, next)) {
            set_reference(std::move(next));
        }
        layout_.sample_rate = layout.sample_rate;
        layout_.prf = layout.prf;
        compress_waiting();
    }

    void receive(const pmt::pmt_t& message) {
        if (waiting_.size() == most_waiting && !engine()) {
            throw std::invalid_argument("there is no reference yet");
        }
        waiting_.emplace_back(message);
        compress_waiting();
    }

    void compress_waiting() {
        for (const auto now = engine(); now && !waiting_.empty(); waiting_.pop_front()) {
            reporting("in", [&] { compress(now->compressor, waiting_.front()); });
        }
    }

    /// gr-plasma sends each key once, so what a packet leaves out stays as it was.
    ::pulsecomp::PulseLayout layout_with(const Packet& packet) const {
        ::pulsecomp::PulseLayout layout = layout_;
        packet.read("core:sample_rate", layout.sample_rate);
        packet.read("radar:prf", layout.prf);
        for (const char* key : pulse_count_keys) {
            packet.read(key, layout.pulses);
        }
        return layout;
    }

    void compress(Compressor& compressor, Packet packet) {
        const auto [samples, count] = packet.samples(options_.input_format);
        const ::pulsecomp::PulseLayout layout = layout_with(packet);
        if (layout.sample_rate) {
            calibration_.check(*layout.sample_rate);
        }
        ::pulsecomp::Shape shape = layout.split(count);
        shape.first_pulse = pulses_seen_;
        const std::size_t values = compressor.output_count(shape);
        ::pulsecomp::check_host_memory("the output PDU", values * size_of(options_.output));
        const pmt::pmt_t result = options_.output == ::pulsecomp::Output::complex
                                      ? pmt::make_c32vector(values, 0)
                                      : pmt::make_f32vector(values, 0);
        std::size_t bytes = 0;
        compressor(samples, shape, pmt::uniform_vector_writable_elements(result, bytes));
        layout_ = layout;
        pulses_seen_ += shape.pulses;

        const std::size_t rows = shape.pulses / options_.presum;
        for (const char* key : pulse_count_keys) {
            if (pmt::dict_has_key(packet.metadata, pmt::intern(key))) {
                packet.write(key, rows);
            }
        }
        packet.write("pulsecomp:pulses", rows);
        packet.write("pulsecomp:bins", compressor.bins(shape));
        packet.write("pulsecomp:first_bin", options_.gate ? options_.gate->start : 0);
        message_port_pub(out_port_, pmt::cons(packet.metadata, result));
    }

    const pmt::pmt_t out_port_ = pmt::intern("out");
    const ::pulsecomp::Options options_;
    Reporter reporter_;
    ::pulsecomp::PulseLayout layout_;
    CalibrationCheck calibration_;
    std::deque<Packet> waiting_;
    std::uint64_t pulses_seen_ = 0;
    std::atomic<std::uint64_t> refused_ = 0;

    mutable std::mutex mutex_;
    std::shared_ptr<Engine> engine_;
    ::pulsecomp::Stats earlier_; ///< The counts under earlier references.
};

} // namespace

pdu_compressor::sptr pdu_compressor::make(const std::optional<Reference>& reference,
                                          std::optional<std::size_t> pulses,
                                          ::pulsecomp::Options options) {
    return gnuradio::make_block_sptr<pdu_compressor_impl>(reference, pulses, std::move(options));
}

} // namespace gr::pulsecomp
