// The blocks' C++ API, with other threads at them while they run.

#include "../devices.h"

#include <gnuradio/blocks/head.h>
#include <gnuradio/blocks/vector_sink.h>
#include <gnuradio/blocks/vector_source.h>
#include <gnuradio/pulsecomp/matched_filter.h>
#include <gnuradio/pulsecomp/pulse_compressor.h>
#include <gnuradio/top_block.h>

#include <thread>

namespace pulsecomp {
namespace {

class BlocksOn : public testing::OnEachDevice {
protected:
    /// Runs ones through `block` while its reference flips between 1 and 2.
    static void flip_while_running(const std::shared_ptr<gr::pulsecomp::computing_block>& block,
                                   unsigned item_samples) {
        constexpr std::size_t samples = 1 << 20;
        const auto top = gr::make_top_block("flips");
        const auto head =
            gr::blocks::head::make(item_samples * sizeof(Sample), samples / item_samples);
        const auto sink = gr::blocks::vector_sink_c::make(item_samples);
        top->connect(
            gr::blocks::vector_source_c::make(std::vector<Sample>(4096, 1), true, item_samples), 0,
            head, 0);
        top->connect(head, 0, block, 0);
        top->connect(block, 0, sink, 0);
        block->set_reference({2});
        {
            const std::jthread flipper([&](const std::stop_token& stop) {
                for (int flip = 0; !stop.stop_requested(); ++flip) {
                    // Now and then another length, which needs a new plan.
                    std::vector<Sample> reference(flip % 16 == 0 ? 2 : 1);
                    reference[0] = static_cast<float>(1 + flip % 2);
                    block->set_reference(reference);
                    EXPECT_EQ(block->stats().error, "");
                    std::this_thread::sleep_for(std::chrono::microseconds(100));
                }
            });
            top->run();
        }
        const std::vector<Sample> y = sink->data();
        ASSERT_EQ(y.size(), samples);
        EXPECT_TRUE(std::ranges::all_of(y, [](Sample value) {
            return std::min(std::abs(value - 1.0F), std::abs(value - 2.0F)) < 4e-6;
        }));
        EXPECT_FALSE(sink->tags().empty());
    }
};

TEST_P(BlocksOn, AStreamTakesNewReferences) {
    options.normalize = Normalize::none;
    options.threads = 3;
    flip_while_running(gr::pulsecomp::matched_filter::make({1}, options), 1);
}

TEST_P(BlocksOn, PulsesTakeNewReferencesAtTheLowestLatency) {
    options.normalize = Normalize::none;
    options.resident = true;
    flip_while_running(gr::pulsecomp::pulse_compressor::make({1}, 256, options), 256);
}

INSTANTIATE_TEST_SUITE_P(Devices, BlocksOn, testing::each_device, testing::device_name);

} // namespace
} // namespace pulsecomp
