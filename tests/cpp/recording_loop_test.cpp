// The command's tests cover the loop's pieces and overlap. These cover the reference channel.

#include "jobs/recording_loop.h"

#include <gtest/gtest.h>

#include <fstream>
#include <numeric>

namespace pulsecomp::io {
namespace {

/// A file of three channels and five pulses of four samples, whose values count up as stored.
class ThreeChannels : public ::testing::Test {
protected:
    RecordingReader open() const {
        std::vector<float> values(60);
        std::iota(values.begin(), values.end(), 0);
        std::ofstream(path).write(reinterpret_cast<const char*>(values.data()), 60 * sizeof(float));
        return RecordingReader(path, {.format = "rf32_le", .channels = 3});
    }
    void TearDown() override { std::filesystem::remove(path); }

    std::filesystem::path path = ::testing::TempDir() + "loop-" + std::to_string(::getpid());
};

TEST_F(ThreeChannels, SetTheMiddleOneAsideAsTheReference) {
    RecordingReader reader = open();
    RecordingLoop loop(reader, 4, 1, ReferenceChannel{.channel = 1, .length = 2});
    std::vector<float> echoes;
    std::vector<float> references;
    const auto collect = [&](std::span<const RecordingLoop::Batch> batches) {
        std::copy_n(reinterpret_cast<const float*>(batches[0].input),
                    loop.channels() * batches[0].samples, std::back_inserter(echoes));
        std::copy_n(static_cast<const float*>(batches[0].references.samples),
                    2 * batches[0].references.rows, std::back_inserter(references));
    };
    const RecordingLoop::Demand three_pulses{0, 12, 12};
    const auto skip_one_pulse = [&](const RecordingLoop::Piece& piece) {
        return RecordingLoop::Plan{{{4, piece.samples - 4}}, collect, three_pulses};
    };
    loop.run(three_pulses, skip_one_pulse, [](std::uint64_t) {});
    EXPECT_EQ(echoes, (std::vector<float>{12, 15, 18, 21, 24, 27, 30, 33, 14, 17, 20, 23,
                                          26, 29, 32, 35, 48, 51, 54, 57, 50, 53, 56, 59}));
    EXPECT_EQ(references, (std::vector<float>{13, 16, 25, 28, 49, 52}));
}

TEST_F(ThreeChannels, RefuseAReferenceThatTheyDoNotHold) {
    RecordingReader reader = open();
    EXPECT_THROW(RecordingLoop(reader, 4, 1, ReferenceChannel{3, 2}), std::invalid_argument);
    EXPECT_THROW(RecordingLoop(reader, 4, 1, ReferenceChannel{0, 5}), std::invalid_argument);
    EXPECT_THROW(RecordingLoop(reader, {}, 1, ReferenceChannel{0, 1}), std::invalid_argument);
}

} // namespace
} // namespace pulsecomp::io
