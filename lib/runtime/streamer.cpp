#include "runtime/streamer.h"

#include "runtime/stages.h"

#include <fmt/core.h>

namespace pulsecomp {

using backend::ceil_div;

Streamer::Streamer(const Filter& reference, Options options,
                   std::optional<std::size_t> samples_per_pulse)
    : Streamer(make_taps(reference, options), options, samples_per_pulse) {}

Streamer::Streamer(backend::Taps taps, Options& options,
                   std::optional<std::size_t> samples_per_pulse)
    : options_(std::move(options)), layout_(taps, options_, samples_per_pulse),
      history_(options_.channels), timer_(backend::Seconds(options_.max_latency)) {
    latest_ = tuning_ =
        tune_stream(layout_, taps_for(layout_, std::move(taps), options_), options_, monitor_);
    tuning_.pipeline->publish();
    options_.device = tuning_.pipeline->info().device;
}

std::optional<int> Streamer::card() const {
    const bool on_gpu = options_.device.kind == Device::Kind::cuda;
    return on_gpu ? std::optional(options_.device.index) : std::nullopt;
}

void Streamer::set_reference(const Filter& reference) {
    backend::Taps taps = taps_for(layout_, make_taps(reference, options_), options_);
    const std::lock_guard setting(setter_mutex_);
    const backend::Taps& old = *latest_.taps;
    Change change{latest_, nullptr, changes_ + 1};
    if (taps.shape.length == old.shape.length && taps.shape.cycle == old.shape.cycle &&
        taps.lead == old.lead && latest_.pipeline->info().device.kind == options_.device.kind) {
        change.install = latest_.pipeline->retune(taps);
        change.tuning.taps = std::make_shared<const backend::Taps>(std::move(taps));
    } else {
        try {
            change.tuning = tune_stream(layout_, taps, options_, monitor_);
        } catch (const DeviceError& error) {
            if (options_.on_fault == OnFault::stop) {
                throw;
            }
            Options on_cpu = options_;
            on_cpu.device = {Device::Kind::cpu};
            change.tuning = tune_stream(layout_, std::move(taps), on_cpu, monitor_);
            change.tuning.pipeline->await_gpu(
                error.fault(),
                [plan = change.tuning.plan, used = change.tuning.taps, options = options_] {
                    return make_gpu_stage(plan, *used, options, true);
                });
        }
    }
    latest_ = change.tuning;
    ++changes_;

    std::optional<Change> superseded; // destroyed once the lock is free again
    const std::lock_guard lock(change_mutex_);
    superseded = std::exchange(change_, std::move(change));
    coming_lead_ = latest_.plan.head;
    has_change_ = true;
}

/// A longer lead waits until that much of the stream's past has been kept.
bool Streamer::change_is_due() const {
    return has_change_ && !brief_ &&
           history_.size() >=
               std::min<std::uint64_t>(coming_lead_, consumed_) * layout_.in_item_bytes;
}

void Streamer::apply_change() {
    std::unique_lock lock(change_mutex_);
    if (!change_is_due()) {
        return;
    }
    Change change = *std::exchange(change_, std::nullopt);
    has_change_ = false;
    lock.unlock();

    if (change.install) {
        change.install();
    }
    tuning_ = std::move(change.tuning);
    tuning_.pipeline->publish();
    events_.emplace_back(submitted_, Event{Event::Kind::new_reference, 0, {}, change.number});
}

void Streamer::start(std::size_t in_ring, std::size_t out_ring, bool locked, bool resume) {
    in_ring_ = in_ring;
    out_ring_ = out_ring;
    locked_ = locked;
    if (!resume) {
        consumed_ = 0;
        history_ = History(options_.channels);
    }
    finished_ = submitted_ = consumed_;
    last_batch_ = backend::Clock::now(); // so that the first pulse finds a resident block awake
    timer_ = BatchTimer(backend::Seconds(options_.max_latency));
}

void Streamer::stop() noexcept {
    active().pipeline->abandon();
    active().pipeline->take_events();
    brief_.reset();
    batch_starts_.clear();
    events_.clear();
}

/// Input items that could be submitted now.
std::size_t Streamer::ready(Input input) const {
    const std::size_t left = input.items - (submitted_ - consumed_);
    if (input.ended) {
        return left;
    }
    const std::size_t known = left - std::min(left, active().look_ahead());
    return known - known % options_.presum;
}

/// In input items. Rings are smaller than we asked for only if the user has capped them.
std::size_t Streamer::full_batch() const {
    const backend::Plan& plan = active().plan;
    const std::size_t room = in_ring_ - std::min(in_ring_, active().look_ahead());
    const std::size_t items = std::clamp<std::size_t>(std::min(room / plan.presum, out_ring_) / 2,
                                                      1, plan.stream ? plan.bins : plan.rows);
    const std::size_t hop = plan.stream ? active().pipeline->info().hop : 1;
    return (items < hop ? items : items - items % hop) * plan.presum;
}

std::size_t Streamer::batch_items() const {
    return full_batch() / options_.presum;
}

std::pair<std::size_t, backend::Seconds> Streamer::wanted(Input input) {
    const auto now = backend::Clock::now();
    timer_.observe(consumed_ + input.items, ready(input) > 0, now);
    const backend::Seconds left = timer_.left(now);
    const bool no_room = least_input() >= in_ring_; // for work() to report
    if (submitted_ > consumed_ || input.ended || left.count() <= 0 || change_is_due() || no_room) {
        return {1, left};
    }
    return {full_batch() + active().look_ahead(), left};
}

bool Streamer::stays_awake(Input input) const {
    return options_.resident && !input.ended && submitted_ == consumed_ && ready(input) == 0 &&
           backend::Clock::now() - last_batch_ < backend::resident_idle_limit;
}

/// A whole stream that is shorter than the reference meets only some of its taps.
void Streamer::tune_for_brief_stream(std::size_t samples) {
    const auto taps = std::make_shared<const backend::Taps>(
        slice(*tuning_.taps, useful_taps(*tuning_.taps, samples, {0, samples})));
    backend::Plan plan = tuning_.plan;
    plan.taps = taps->shape;
    plan.bins = samples;
    brief_ = {taps, plan,
              std::make_shared<Pipeline>(nullptr, make_cpu_stage(plan, *taps), plan.slots, options_,
                                         monitor_)};
}

void Streamer::submit(Rings& rings, Input input, std::size_t items, std::span<const void* const> in,
                      std::span<void* const> out) {
    const StreamTuning& tuning = active();
    const backend::Taps& taps = *tuning.taps;
    const std::size_t offset = submitted_ - consumed_;
    backend::Batch& batch = tuning.pipeline->next();
    std::size_t first_byte = offset * layout_.in_item_bytes;
    if (layout_.continuous) {
        batch.head_samples = std::min<std::uint64_t>(taps.lead, submitted_);
        history_.recall(in, first_byte, batch.head_samples * layout_.in_item_bytes, batch.head);
        batch.bins = items;
        batch.stride = batch.samples =
            batch.head_samples + std::min(input.items - offset, items + tuning.look_ahead());
        batch.start = -static_cast<std::int64_t>(taps.lead - batch.head_samples);
    } else {
        const auto start =
            static_cast<std::int64_t>(layout_.gate.start) - static_cast<std::int64_t>(taps.lead);
        const backend::Extent read =
            backend::extent(start, tuning.plan.bins, taps.shape.length, layout_.item_samples);
        first_byte += read.first * size_of(options_.input_format);
        batch.pulses = items;
        batch.bins = tuning.plan.bins;
        batch.stride = layout_.item_samples;
        batch.samples = read.count;
        batch.start = start - static_cast<std::int64_t>(read.first);
        if (taps.shape.cycle > 1) {
            batch.turns.resize(items);
            rings.number(offset, taps.shape.cycle, batch.turns);
        }
        if (const std::size_t odd = items % options_.presum; odd != 0) {
            events_.emplace_back(submitted_ + items - odd,
                                 Event{Event::Kind::short_sum, 0, {}, odd});
        }
    }
    batch.in.resize(in.size());
    std::ranges::transform(in, batch.in.begin(), [&](const void* ring) {
        return static_cast<const std::byte*>(ring) + first_byte;
    });
    batch.out.resize(out.size());
    std::ranges::transform(out, batch.out.begin(), [&](void* ring) {
        return static_cast<std::byte*>(ring) + offset / options_.presum * layout_.out_item_bytes;
    });
    batch.locked = locked_;

    batch_starts_.push_back(std::exchange(submitted_, submitted_ + items));
    timer_.submitted();
    tuning.pipeline->submit(items * layout_.item_samples * in.size());
}

void Streamer::submit_ready(Rings& rings, std::span<const void* const> in,
                            std::span<void* const> out) {
    if (active().pipeline->full()) {
        return;
    }
    const Input input = rings.input();
    if (input.ended && submitted_ == 0 && layout_.continuous && input.items > 0 &&
        input.items < tuning_.taps->shape.length) {
        tune_for_brief_stream(input.items);
    }
    const std::size_t space = rings.space() * options_.presum;
    const std::size_t full = full_batch();
    while (!active().pipeline->full()) {
        const auto now = backend::Clock::now();
        const std::size_t waiting = ready(input);
        timer_.observe(consumed_ + input.items, waiting > 0, now);
        const std::size_t items = std::min(waiting, full);
        const std::size_t room = space - (submitted_ - consumed_);
        const bool due = items == full || input.ended || timer_.left(now).count() <= 0;
        if (items == 0 || !due || room == 0 || (room < items && submitted_ > consumed_)) {
            return;
        }
        last_batch_ = now;
        submit(rings, input, std::min(items, room), in, out);
    }
}

/// Notes the batches that have finished, and what the pipeline has to tell.
void Streamer::collect() {
    Pipeline& pipeline = *active().pipeline;
    const std::uint64_t oldest = pipeline.submitted() - batch_starts_.size();
    while (pipeline.poll() != nullptr) {
    }
    for (const auto& [fault, batch] : pipeline.take_events()) {
        events_.emplace_back(
            batch_starts_[batch - oldest],
            Event{fault ? Event::Kind::fault : Event::Kind::recovered, 0, fault.value_or(Fault())});
    }
    batch_starts_.erase(batch_starts_.begin(),
                        batch_starts_.end() - static_cast<std::ptrdiff_t>(pipeline.in_flight()));
    finished_ = batch_starts_.empty() ? submitted_ : batch_starts_.front();
}

Streamer::Released Streamer::release(std::span<const void* const> in, std::size_t most) {
    Released released;
    released.consumed = std::min<std::uint64_t>(finished_ - consumed_, most * options_.presum);
    released.produced = ceil_div(released.consumed, options_.presum);
    std::erase_if(events_, [&](auto& entry) {
        const bool out = entry.first < consumed_ + released.consumed;
        if (out) {
            entry.second.item = (entry.first - consumed_) / options_.presum;
            released.events.push_back(std::move(entry.second));
        }
        return out;
    });
    const std::size_t keep = std::max(tuning_.plan.head, coming_lead_.load());
    history_.add(in, released.consumed * layout_.in_item_bytes, keep * layout_.in_item_bytes);
    consumed_ += released.consumed;
    return released;
}

Streamer::Released Streamer::work(Rings& rings, std::span<const void* const> in,
                                  std::span<void* const> out, std::size_t most) {
    if (submitted_ == consumed_ && change_is_due()) {
        apply_change();
    }
    if (const std::size_t needed = least_input(); needed >= in_ring_) {
        throw std::runtime_error(
            fmt::format("the input buffer holds {} items, but more than {} are needed at once; "
                        "raise or remove max_output_buffer (Maxoutbuf)",
                        in_ring_ - 1, needed));
    }
    for (;; active().pipeline->wait()) {
        // A change waits for the batches before it to drain, so none may follow them.
        if (submitted_ == consumed_ || !change_is_due()) {
            submit_ready(rings, in, out);
        }
        collect();
        if (finished_ > consumed_ || batch_starts_.empty()) {
            return release(in, most);
        }
    }
}

} // namespace pulsecomp
