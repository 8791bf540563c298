#pragma once

#include <pulsecomp/error.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pulsecomp {

/// Bytes a second between page-locked host memory and a card.
struct LinkSpeed {
    double up = 0;
    double down = 0;
    double each_way = 0; ///< While both directions are busy.
};

struct CardReport {
    int index = 0;
    std::string name;
    std::string capability; ///< Such as "9.0".
    bool has_code = false;
    bool watchdog = false;
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    bool page_locking = false;
    LinkSpeed link;
    bool self_test_passed = false;
    std::vector<std::string> operations_passed; ///< By their names in operation_names().
    std::optional<Fault> fault; ///< What stopped the checks; those after it were not made.
};

struct Diagnosis {
    std::string driver;         ///< The CUDA version that it runs; empty without one.
    std::string toolkit;        ///< The CUDA version of this build; empty without one.
    std::string architectures;  ///< Those that this build was compiled for.
    std::optional<Fault> fault; ///< Why no card could be examined.
    std::vector<CardReport> cards;
};

/// Examines the driver and every card. It does not hang on a driver that has.
Diagnosis diagnose();

struct SoakReport {
    std::uint64_t samples = 0;
    double worst_error = 0; ///< The largest relative difference from the CPU in any job.
    std::vector<std::string> operations; ///< Those that passed their self-tests.
    std::optional<Fault> fault;
};

/// Runs every operation on a card and on the CPU, by each of the card's methods, and then at random
/// sizes until `seconds` have passed or the two differ.
SoakReport soak(int card, double seconds);

} // namespace pulsecomp
