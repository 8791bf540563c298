#pragma once

#include "blocks/announcer.h"
#include "blocks/block_buffers.h"
#include "blocks/calibration_check.h"
#include "blocks/pulse_tag_reader.h"
#include "blocks/reference_port.h"
#include "blocks/silent_input.h"
#include "runtime/stream_core.h"

#include <gnuradio/pulsecomp/computing_block.h>

namespace gr::pulsecomp {

/// The glue between the scheduler and a StreamCore, for every block that computes.
///
/// It makes the stream ports of its cutter's layout, sizes and page-locks their rings, reads the
/// pulses' tags, and serves the ports `reference` and `status`. A block adds
/// a cutter and annotate(). Apart from computing_block's and Listener's methods, only the scheduler
/// calls it.
class computing_block_impl : virtual public computing_block,
                             public Listener,
                             private ::pulsecomp::StreamBuffers {
public:
    void set_reference(const ::pulsecomp::Reference& reference,
                       std::optional<std::uint64_t> pulse_index) final;
    bool follows_transmitter() const final { return follows_; }
    void set_calibration_rate(double sample_rate) final { calibration_.set_rate(sample_rate); }
    ::pulsecomp::Stats stats() const final;

    void follow() final { follows_ = true; }
    void prepare(const ::pulsecomp::Filter& reference) final { core_.prepare(reference); }
    std::uint64_t next_boundary(std::uint64_t pulse_index) const final;

    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& required) final;
    int general_work(int noutput_items, gr_vector_int& ninput_items, gr_vector_const_void_star& in,
                     gr_vector_void_star& out) final;

protected:
    using Input = ::pulsecomp::StreamBuffers::Input;

    /// `operation` is the cutter's plan for the first reference.
    computing_block_impl(const std::shared_ptr<::pulsecomp::StreamCutter>& cutter,
                         ::pulsecomp::backend::OperationPtr operation,
                         const ::pulsecomp::Options& options, PulseTagReader reader);

    Input input() override;

    /// Writes the tags and sends the messages of items that are about to be consumed and produced.
    virtual void annotate(const ::pulsecomp::StreamCore::Released& released) = 0;

    /// Tags an item on every connected output. `item` counts from the first that is being produced.
    void tag_outputs(std::size_t item, const pmt::pmt_t& key, const pmt::pmt_t& value);
    /// Gives the `missing_samples` tags of a Live reference's input between these items, or none.
    void get_damaged_references(std::vector<gr::tag_t>& found, std::uint64_t from,
                                std::uint64_t until);

    const ::pulsecomp::StreamCore& core() const { return core_; }
    BlockBuffers& buffers() { return buffers_; }
    Reporter& reporter() { return reporter_; }

private:
    std::size_t space() final { return buffers_.space(); }
    ::pulsecomp::PulseFacts facts(std::size_t offset) final;

    void learn_stride(std::size_t from, std::size_t until);
    void read_tags();
    void announce(const ::pulsecomp::StreamCore::Event& event);
    int fail(const std::exception& error);
    void check_pairing(std::uint64_t item);

    const std::shared_ptr<::pulsecomp::StreamCutter> cutter_;
    ::pulsecomp::StreamCore core_;
    BlockBuffers buffers_;
    Reporter reporter_;
    CalibrationCheck calibration_;
    SilentInputWatch silent_inputs_;
    std::optional<unsigned> live_port_; ///< The input of a Live reference.

    PulseTagReader reader_;
    std::vector<gr::tag_t> tags_;
    std::uint64_t arrived_until_ = 0; ///< Every input has the items before this one.
    std::uint64_t read_until_ = 0;    ///< The reader has the tags before this item.
    bool warned_of_tag_ = false;
    bool warned_of_pairing_ = false;

    std::atomic<bool> follows_ = false;
    // What next_boundary() needs to know of the stream.
    std::atomic<std::size_t> pulses_an_output_ = 0; ///< 0 until a pulse has come.
    std::atomic<std::uint64_t> oldest_pulse_ = 0;   ///< The index with which a recent output began.
    std::atomic<std::uint64_t> latest_change_ = 0;  ///< The index that the latest message named.
    /// The step in index from one pulse to the next, which a presum before the block widens.
    std::atomic<std::uint64_t> stride_ = 1;
    std::uint64_t last_index_ = 0;
    std::uint64_t last_step_ = 0;

    ReferencePort reference_port_; ///< Its thread uses the members above, so it comes last.
};

} // namespace gr::pulsecomp
