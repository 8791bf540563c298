#pragma once

#include <pulsecomp/filter.h>
#include <pulsecomp/window.h>

#include <cstddef>
#include <vector>

/// Waveforms beyond those of waveform.h. A code's `length` counts chips, and each chip is held for
/// `samples_per_chip` unit samples. A length that the code does not have is an error.
namespace pulsecomp {

/// A sweep like lfm() that lingers at each frequency in proportion to `shape`, so that its matched
/// filter has about that window's sidelobes without its loss.
std::vector<Sample> nlfm(double bandwidth, double duration, double sample_rate,
                         const Window& shape = Window::parse("taylor:5,40"));

/// Polyphase codes whose length is a square; for P2 an even one.
std::vector<Sample> frank(std::size_t length, std::size_t samples_per_chip = 1);
std::vector<Sample> p1(std::size_t length, std::size_t samples_per_chip = 1);
std::vector<Sample> p2(std::size_t length, std::size_t samples_per_chip = 1);

/// Polyphase codes of any length.
std::vector<Sample> p3(std::size_t length, std::size_t samples_per_chip = 1);
std::vector<Sample> p4(std::size_t length, std::size_t samples_per_chip = 1);

/// `root` is less than `length` and shares no factor with it.
std::vector<Sample> zadoff_chu(std::size_t length, std::size_t root = 1,
                               std::size_t samples_per_chip = 1);

/// A maximal-length sequence of +1 and -1, of 2^m - 1 chips.
std::vector<Sample> m_sequence(std::size_t length, std::size_t samples_per_chip = 1);

/// A complementary pair of 2^m chips each, as a cycle of two. Compress it with `presum = 2`.
Filter golay(std::size_t length, std::size_t samples_per_chip = 1);

/// References that take turns from pulse to pulse. Shorter ones get zeros at their end.
Filter cycle(const std::vector<std::vector<Sample>>& references);

/// `reference` with each of `phases` in turn, in radians. It holds the reference once.
Filter phase_cycle(const std::vector<Sample>& reference, const std::vector<double>& phases);

} // namespace pulsecomp
