// The C++ API. The Python tests cover the numbers; these also serve the thread sanitizer.

#include "../devices.h"
#include "core/random_input.h"

#include <pulsecomp/compressor.h>
#include <pulsecomp/waveform.h>

#include <future>

namespace pulsecomp {
namespace {

using CompressorOn = testing::OnEachDevice;

TEST_P(CompressorOn, GivesKnownValues) {
    options.normalize = Normalize::none;
    const auto y = compress({1, {0, 1}}, {1, {0, 1}}, options);
    ASSERT_EQ(y.size(), 2U);
    EXPECT_LT(std::abs(y[0] - Sample(2, 0)), 4e-6);
    EXPECT_LT(std::abs(y[1] - Sample(0, 1)), 4e-6);
}

TEST_P(CompressorOn, PiecesOfAStreamJoinUp) {
    std::mt19937_64 random;
    Filter filter(random_samples(100, random));
    filter.lead = 30;
    const auto x = random_samples(3000, random);
    const auto whole = compress(x, filter, options);

    Compressor compressor(filter, options);
    const std::size_t behind = compressor.look_behind();
    Shape piece{behind + 1000 + compressor.look_ahead()};
    piece.gate = {behind, behind + 1000};
    std::vector<Sample> y(compressor.output_count(piece));
    compressor(&x[1000 - behind], piece, y.data());
    EXPECT_LT(relative_error(floats_of(y), floats_of(whole).subspan(2000, 2000)), 4e-6);
}

TEST_P(CompressorOn, ThreadsShareOne) {
    std::mt19937_64 random;
    const Filter reference(barker(13));
    const auto x = random_samples(400'000, random);
    const auto right = compress(x, reference);
    options.threads = 3;
    Compressor compressor(reference, options);

    std::vector<std::future<double>> errors(4);
    for (auto& error : errors) {
        error = std::async(std::launch::async, [&] {
            std::vector<Sample> y(x.size());
            compressor(x.data(), {x.size()}, y.data());
            EXPECT_GT(compressor.stats().batches, 0U);
            return relative_error(floats_of(y), floats_of(right));
        });
    }
    for (auto& error : errors) {
        EXPECT_LT(error.get(), 4e-6);
    }
    EXPECT_EQ(compressor.stats().samples, 4 * x.size());
}

INSTANTIATE_TEST_SUITE_P(Devices, CompressorOn, testing::each_device, testing::device_name);

TEST(Compressor, RefusesWhatItsVectorCannotHold) {
    Options options;
    options.output = Output::power;
    EXPECT_THROW(compress({1}, {1}, options), std::invalid_argument);
}

TEST(Compressor, RefusesChannelsThatTheShapeLacks) {
    Options options;
    options.channels = 2;
    const Compressor compressor({1}, options);
    EXPECT_EQ(compressor.output_count({.samples = 5, .channels = 2}), 10U);
    EXPECT_THROW(compressor.output_count({.samples = 5}), std::invalid_argument);
}

} // namespace
} // namespace pulsecomp
