// The stage for latency: the kernel reads and writes page-locked host memory of our own, and the
// host watches flags there. A batch takes one launch or, with a resident kernel, none. A kernel
// that stalls and later wakes can write only to that private memory.

#include "device/cuda/landing.h"
#include "device/cuda/resident.h"
#include "device/cuda/staging.h"
#include "ops/compress/cuda/correlation.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

namespace pulsecomp::backend::cuda {
namespace {

class MailboxStage final : public Stage {
public:
    MailboxStage(const CompressPlan& plan, int size, const Card& card)
        : plan_(plan), card_(card), pass_(size, Fused::mailbox, card), taps_(plan, size),
          in_(plan.input_values() * size_of(plan.input), Memory::Kind::pinned),
          out_(plan.output_values() * size_of(plan.output)),
          indices_(plan.taps.period() > 1 ? plan.rows * sizeof(unsigned) : 0,
                   Memory::Kind::pinned) {
        Job job = blank_job(plan, size);
        job.in = in_.get();
        job.out = out_.memory();
        job.indices = indices_.get<unsigned>();
        job.phases = taps_.phases();
        const std::size_t items = plan.channels * plan.rows * ceil_div(plan.bins, job.hop);
        // Waiting blocks must all be on the card at once, and each one's polling slows the link.
        const std::size_t most = plan.resident
                                     ? std::min<std::size_t>(4, ceil_div(card.multiprocessors, 8))
                                     : card.multiprocessors;
        blocks_ = std::min(most, ceil_div(items, pass_.kernel().transforms()) * plan.taps.bank);
        done_ = Memory(blocks_ * flag_words * sizeof(unsigned), Memory::Kind::pinned);

        static_cast<FusedParams&>(params_) = pass_.params(job, taps_.spectra());
        params_.channels = static_cast<unsigned>(plan.channels);
        params_.odd_offset = out_.odd_offset();
        params_.done = done_.get<unsigned>();
        if (plan.resident) {
            mailbox_ = Memory(blocks_ * mailbox_pitch * sizeof(Order), Memory::Kind::pinned);
            params_.mailbox = mailbox_.get<Order>();
            params_.lifetime_ns = std::chrono::nanoseconds(Resident::lifetime).count();
            resident_.emplace(card.index, stream_.get(), [this] { launch(); });
        }
    }

    ~MailboxStage() override { send_away(); }

    StageInfo info() const override {
        return {{Device::Kind::cuda, card_.index},
                card_.name,
                fmt::format("{} {}", resident_ ? "resident" : "mapped", pass_.kernel().shape.size),
                static_cast<std::size_t>(params_.job.hop),
                in_.size() + out_.size(),
                taps_.bytes() + pass_.device_bytes()};
    }

    std::function<void()> retune(const std::any& coefficients) override {
        const Taps& taps = *std::any_cast<const TapsPtr&>(coefficients);
        return [this, upload = taps_.upload(arranged_spectra(taps, pass_.kernel().shape), taps)] {
            const CardScope scope(card_.index);
            // A waiting kernel would go on with the spectra that it has cached.
            if (resident_) {
                send_away();
                if (!stream_.settle(Seconds(1))) {
                    fail(cudaErrorTimeout, "resident kernel");
                }
                collect();
            }
            upload(stream_.get());
        };
    }

    void submit(std::size_t /*slot*/, Batch& batch) override {
        const Rows& pulses = batch[port::pulses];
        pack_input(pulses, size_of(plan_.input), in_.get(), 1);
        for (std::size_t pulse = 0; indices_.size() > 0 && pulse < pulses.count; ++pulse) {
            indices_.get<unsigned>()[pulse] = cycle_index_of(batch, pulse, plan_.taps.period());
        }
        order_ = {static_cast<std::int32_t>(pulses.length),
                  static_cast<std::int32_t>(batch.bins),
                  static_cast<std::int16_t>(batch.start),
                  static_cast<std::uint16_t>(batch.first_channel % plan_.taps.channels),
                  static_cast<std::uint16_t>(pulses.count),
                  static_cast<std::uint16_t>(order_.sequence % 0xfffe + 1)};
        lifetimes_at_first_look_.reset();
        if (resident_) {
            post(order_);
            resident_->touch();
        } else {
            const CardScope scope(card_.index);
            params_.order = order_;
            launch();
            Queue::debug_sync(stream_.get(), pass_.kernel().name);
        }
        out_.expect(order_.sequence, batch[port::compressed], size_of(plan_.output));
    }

    Progress advance(std::size_t /*slot*/) override {
        if (!out_.arrived() && !all_done() && !(std::exchange(overdue_, false) && inquire())) {
            return Progress::computing;
        }
        out_.deliver();
        return Progress::done;
    }

    void wait(std::size_t /*slot*/, Seconds age) override {
        // Asking the driver takes microseconds, so it waits until something looks wrong.
        overdue_ = age > Seconds(100e-6);
        if (overdue_) {
            pause(age);
        }
    }

    bool abandon(Seconds /*patience*/) noexcept override {
        send_away();
        return true;
    }

    bool recover() override {
        const CardScope scope(card_.index);
        if (!stream_.idle("kernel")) {
            return false;
        }
        std::memset(done_.get(), 0, done_.size());
        out_.reset();
        collect();
        return true;
    }

private:
    void launch() {
        Queue::launch_unproven(pass_.kernel(), dim3(blocks_), &params_, stream_.get());
    }

    /// A block that had no part in the last order may not have read it yet. So the half with the
    /// sequence number is blanked first and written last, and no block sees halves of two orders.
    void post(const Order& order) const {
        using Halves = std::array<std::uint64_t, 2>;
        const auto halves = std::bit_cast<Halves>(order);
        const auto blank = std::bit_cast<Halves>(blank_order());
        for (std::size_t block = 0; block < blocks_; ++block) {
            auto* mailbox = mailbox_.get<std::uint64_t>() + block * mailbox_pitch * halves.size();
            std::atomic_ref(mailbox[1]).store(blank[1], std::memory_order_relaxed);
            std::atomic_ref(mailbox[0]).store(halves[0], std::memory_order_release);
            std::atomic_ref(mailbox[1]).store(halves[1], std::memory_order_release);
        }
    }

    void send_away() noexcept {
        if (resident_) {
            resident_->rest();
            Order leave = order_;
            leave.rows = 0;
            post(leave);
        }
        stream_.abandon();
    }

    /// Each block's flag is its proof: it writes the order's number only after its output.
    bool all_done() const {
        const auto* done = done_.get<volatile unsigned>();
        for (std::size_t block = 0; block < blocks_; ++block) {
            if (done[block * flag_words] != order_.sequence) {
                return false;
            }
        }
        return true;
    }

    /// Asks the driver about a batch that is late. Throws if its kernel has come and gone.
    bool inquire() {
        const CardScope scope(card_.index);
        bool gone = false;
        if (resident_) {
            const std::uint64_t lifetimes = resident_->top_up();
            lifetimes_at_first_look_ = lifetimes_at_first_look_.value_or(lifetimes);
            gone = lifetimes > *lifetimes_at_first_look_ + 2;
        } else {
            gone = stream_.idle("kernel");
        }
        const bool done = all_done();
        if (gone && !done) {
            throw DeviceError(skipped(pass_.kernel().name));
        }
        return done;
    }

    CompressPlan plan_;
    Card card_;
    FusedPass pass_;
    DeviceTaps taps_;
    Memory in_;
    Landing out_;
    Memory indices_, mailbox_, done_;
    Stream stream_;
    MailboxParams params_;
    std::size_t blocks_ = 1;

    Order order_;
    bool overdue_ = false;
    std::optional<std::uint64_t> lifetimes_at_first_look_;
    std::optional<Resident> resident_;
};

} // namespace

std::unique_ptr<Stage> make_mailbox_stage(const CompressPlan& plan, const Card& card) {
    // Past this the copy engines are faster than a kernel's own reads of host memory.
    constexpr std::size_t most_bytes = std::size_t{2} << 20;
    if (!plan.low_latency || plan.slots != 1 || plan.presum != 1 || plan.live ||
        plan.rows > 0xffff ||
        std::max(plan.input_values() * size_of(plan.input),
                 plan.output_values() * size_of(plan.output)) > most_bytes ||
        !card.maps_host_memory) {
        return nullptr;
    }
    CompressPlan one_row = plan; // which is what usually comes
    one_row.rows = 1;
    const Choice choice = choose(one_row, card).body;
    if (choice.kind != Choice::Kind::fused ||
        fit(fused_kernel(choice.size, Fused::mailbox), card) == 0) {
        return nullptr;
    }
    return std::make_unique<MailboxStage>(plan, choice.size, card);
}

} // namespace pulsecomp::backend::cuda
