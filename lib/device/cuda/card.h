#pragma once

#include "device/cuda/capture.h"
#include "device/cuda/kernel.h"

#include <cstddef>
#include <optional>
#include <string>

namespace pulsecomp::backend::cuda {

struct Card {
    int index = 0;
    std::string name;
    int major = 0;
    int minor = 0;
    unsigned multiprocessors = 0;
    std::size_t shared_bytes = 0; ///< The most that one thread block can have.
    bool watchdog = false;
    bool maps_host_memory = false;
};

// These two throw DeviceError, saying why, if the driver is missing, too old or silent, or finds
// no card.

int card_count();
/// The CUDA version that the driver runs, such as 13000, even where card_count() has failed.
int driver_version();
/// Starts the card on first use. Also throws if there is no such card, or no code for it.
Card usable_card(int index);

/// A card's properties, without starting it. Call card_count() first.
Card describe_card(int index);

/// Makes a card current on this thread while it lives, and keeps our calls outside any capture.
class CardScope {
public:
    explicit CardScope(int index);
    CardScope(const CardScope&) = delete;
    CardScope& operator=(const CardScope&) = delete;
    ~CardScope();

private:
    int previous_ = -1;
    /// It lives only while our card is current, since any call may start the current card.
    std::optional<OutsideCapture> outside_;
};

/// Readies `kernel` for the card, which must be current. Returns how many of its thread blocks fit
/// on one multiprocessor: 0 if it needs more registers or shared memory than there are.
unsigned fit(const Kernel& kernel, const Card& card);

/// Where the card can, lets `kernel` start while the one before it on its stream is still ending,
/// which saves about 2 us. It must await_earlier_kernels() before it touches memory.
void let_start_early(Kernel& kernel);

} // namespace pulsecomp::backend::cuda
