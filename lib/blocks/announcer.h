#pragma once

#include "blocks/reference_port.h"

#include <functional>
#include <mutex>

namespace gr::pulsecomp {

/// One of our blocks, as seen from an Announcer that is wired to its `reference` port. A message
/// alone would do, but the stream would then wait while the block prepared the reference, and a
/// radio would overflow. Any thread may call these.
class Listener {
public:
    virtual ~Listener() = default;

    /// From now until the flowgraph stops, a transmitter tells the block of its changes.
    virtual void follow() = 0;
    /// Gets ready for a reference that is about to be announced. Throws if it will not do.
    virtual void prepare(const ::pulsecomp::Filter& reference) = 0;
    /// The first pulse, from this one on, at which a change would cut no sum or interval short.
    virtual std::uint64_t next_boundary(std::uint64_t pulse_index) const = 0;
};

/// A block's output port `reference`, which tells of each new waveform and its first pulse. To the
/// blocks before it, it stands for all the Listeners that are wired to that port.
class Announcer final : public Listener {
public:
    /// A block that sends pulses, as a change sees it.
    struct Transmitter {
        std::mutex& mutex; ///< It makes no pulse while this is held.
        std::function<std::uint64_t()> next_pulse;
        std::function<void(std::uint64_t first_pulse)> switch_at;
    };

    explicit Announcer(gr::block& block);

    /// Sends the changes that were made while the flowgraph was stopped. A transmitter then calls
    /// follow().
    void start();
    void stop();

    /// Prepares the listeners, and then switches the transmitter and announces that in one step, so
    /// that no new pulse leaves before the message. It is pulse_source::set_reference().
    std::uint64_t change(const ReferenceChange& change, const Transmitter& transmitter);
    void announce(const ReferenceChange& change);

    void follow() override;
    void prepare(const ::pulsecomp::Filter& reference) override;
    std::uint64_t next_boundary(std::uint64_t pulse_index) const override;

private:
    std::vector<std::shared_ptr<Listener>> listeners() const;

    gr::block& block_;
    std::mutex changing_; ///< Keeps changes in order.
    mutable std::mutex mutex_;
    bool running_ = false;
    std::vector<std::weak_ptr<Listener>> listeners_;
    std::vector<ReferenceChange> unsent_;
};

} // namespace gr::pulsecomp
