#include <pulsecomp/compressor.h>
#include <pulsecomp/limits.h>
#include <pulsecomp/rates.h>

#include "core/random_input.h"
#include "core/timing.h"
#include "runtime/streamer.h"

namespace pulsecomp {
namespace {

constexpr backend::Seconds timing_span(0.3);

/// Rings whose neighbours take no time: the input is always full, and the output always empty.
class TirelessRings final : public Streamer::Rings {
public:
    TirelessRings(Streamer& streamer, std::mt19937_64& random)
        : streamer_(streamer), layout_(streamer.layout()),
          in_items_(layout_.ring_items * streamer.options().presum) {
        // Twice a ring's size, as the double mapping is.
        const Options& options = streamer.options();
        for (std::size_t port = 0; port < options.channels; ++port) {
            add(random_input(options.input_format, 2 * in_items_ * layout_.item_samples, random));
        }
        for (std::size_t port = 0; port < layout_.outputs; ++port) {
            add(std::vector<std::byte>(2 * layout_.ring_items * layout_.out_item_bytes));
        }
        streamer.start(in_items_, layout_.ring_items, locks_.size() == rings_.size(), false);
    }
    ~TirelessRings() override { streamer_.stop(); }

    Streamer::Input input() override { return {in_items_ - 1, false}; }
    std::size_t space() override { return layout_.ring_items - 1; }
    void number(std::size_t /*offset*/, std::size_t /*cycle*/,
                std::span<std::uint32_t> turns) override {
        std::ranges::fill(turns, 0);
    }

    /// Returns the samples that went through in each channel.
    std::size_t step() {
        std::vector<const void*> in;
        std::vector<void*> out;
        for (const auto& ring : rings_) {
            if (in.size() < streamer_.options().channels) {
                in.push_back(
                    &(*ring)[written_ * streamer_.options().presum * layout_.in_item_bytes]);
            } else {
                out.push_back(&(*ring)[written_ * layout_.out_item_bytes]);
            }
        }
        const Streamer::Released released = streamer_.work(*this, in, out, layout_.ring_items);
        written_ = (written_ + released.produced) % layout_.ring_items;
        return released.consumed * layout_.item_samples;
    }

private:
    void add(std::vector<std::byte> memory) {
        const auto ring =
            rings_.emplace_back(std::make_shared<std::vector<std::byte>>(std::move(memory)));
        if (const auto card = streamer_.card()) {
            if (auto lock = backend::cuda::page_lock(ring->data(), ring->size(), ring, *card)) {
                locks_.push_back(std::move(lock));
            }
        }
    }

    Streamer& streamer_;
    const StreamLayout& layout_;
    std::size_t in_items_;
    std::size_t written_ = 0;
    std::vector<std::shared_ptr<std::vector<std::byte>>> rings_;
    std::vector<std::shared_ptr<void>> locks_;
};

/// What `step` returns, for each second, once it is warm.
template <class Step>
double rate_of(Step step) {
    const auto over = [&](backend::Seconds span) {
        double done = 0;
        backend::Seconds spent{0};
        while (spent < span) {
            spent += time_of([&] { done += static_cast<double>(step()); });
        }
        return done / spent.count();
    };
    over(timing_span / 3);
    return over(timing_span);
}

} // namespace

std::vector<Rates> measure_rates(const Filter& reference, const Options& options,
                                 std::size_t samples, std::size_t pulses, bool continuous) {
    check_size("the number of samples", samples, std::size_t{1} << 32);
    check_size("the number of pulses", pulses, (std::size_t{1} << 32) / samples);
    options.validate();
    std::mt19937_64 random;
    const Shape shape{samples, pulses, options.channels};
    const auto x = random_input(options.input_format, samples * pulses * options.channels, random);

    std::vector<Rates> all(options.device.kind == Device::Kind::cpu ? 1 : 2);
    std::vector<float> from_cpu;
    for (Rates& rates : all) {
        Options chosen = options;
        chosen.on_fault = OnFault::stop;
        chosen.device.kind = from_cpu.empty() ? Device::Kind::cpu : Device::Kind::cuda;
        rates.device = chosen.device;
        try {
            Compressor compressor(reference, chosen);
            const std::size_t bytes = compressor.output_count(shape) * size_of(options.output);
            check_host_memory("the result", bytes);
            std::vector<float> y(bytes / sizeof(float));
            compressor.expect(UINT64_MAX);
            rates.array = rate_of([&] {
                compressor(x.data(), shape, y.data());
                return samples * pulses;
            });
            rates.call_seconds = static_cast<double>(samples * pulses) / rates.array;
            if (from_cpu.empty()) {
                from_cpu = std::move(y);
            } else {
                rates.difference = relative_error(y, from_cpu);
            }

            Streamer streamer(reference, chosen,
                              continuous ? std::nullopt : std::optional(samples));
            TirelessRings rings(streamer, random);
            rates.block = rate_of([&] { return rings.step(); });
            rates.device_name = streamer.monitor().stats().device_name;
            rates.method = streamer.monitor().stats().method;
        } catch (const DeviceError& error) {
            rates.fault = error.fault();
        }
    }
    return all;
}

} // namespace pulsecomp
