#include <pulsecomp/reference_checks.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace pulsecomp {

void check_bank_axes(const Filter& bank) {
    const std::size_t length = bank.length();
    if (bank.bank <= length * length) {
        return;
    }
    // A Doppler bank may be of any size. It is complex, and its references all begin alike.
    bool shifts = std::ranges::any_of(bank.taps, [](Sample tap) { return tap.imag() != 0; });
    for (std::size_t row = 1; row < bank.bank; ++row) {
        shifts = shifts && bank.taps[row * length] == bank.taps[0];
    }
    if (!shifts) {
        throw std::invalid_argument(fmt::format(
            "the reference would be a bank of {} references of {} samples. Time runs along the "
            "last axis, or down the columns in .mat, so transpose it{}. If it is such a bank, pad "
            "the references with zeros to {:.0f} samples",
            bank.bank, length, length == 2 ? ", or join I and Q into complex numbers" : "",
            std::ceil(std::sqrt(bank.bank))));
    }
}

} // namespace pulsecomp
