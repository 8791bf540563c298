#include "commands.h"
#include "common_options.h"
#include "units.h"

#include <pulsecomp/limits.h>
#include <pulsecomp/rates.h>
#include <pulsecomp/waveform.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <array>
#include <numeric>

namespace pulsecomp::cli {
namespace {

struct BenchArguments {
    std::size_t length = 1024;
    std::size_t bank = 1;
    std::optional<std::size_t> samples_per_pulse;
    std::optional<std::size_t> pulses;
    std::optional<double> sample_rate;
    bool json = false;
    TableArguments chosen;
};

std::string rate_text(double rate) {
    std::size_t prefix = 0;
    for (; prefix < 3 && rate >= 999.5; ++prefix) {
        rate /= 1000;
    }
    return fmt::format("{:.3g} {}S/s", rate, std::array{"", "k", "M", "G"}[prefix]);
}

void print_rates(const std::vector<Rates>& all, std::optional<double> sample_rate) {
    for (const Rates& rates : all) {
        if (rates.fault) {
            fmt::print("{}: not timed: {}\n", rates.device.name(), rates.fault->error);
            continue;
        }
        fmt::print("{}: {}, {}\n", rates.device.name(), rates.device_name, rates.method);
        fmt::print("  A block sustains {}", rate_text(rates.block));
        if (sample_rate) {
            fmt::print(", which is {:.3g} times your {}", rates.block / *sample_rate,
                       rate_text(*sample_rate));
        }
        fmt::print("\n  An array takes {:.1f} us a call, which is {}\n", rates.call_seconds * 1e6,
                   rate_text(rates.array));
        if (rates.device.kind == Device::Kind::cuda) {
            fmt::print("  Its result differs from the CPU's by {:.1e}\n", rates.difference);
        }
    }
}

void print_rates_json(const std::vector<Rates>& all, std::optional<double> sample_rate) {
    auto rows = nlohmann::ordered_json::array();
    for (const Rates& rates : all) {
        rows.push_back({{"device", rates.device.name()}});
        if (rates.fault) {
            rows.back()["error"] = rates.fault->message();
        } else {
            rows.back().update({{"name", rates.device_name},
                                {"method", rates.method},
                                {"block_samples_per_second", rates.block},
                                {"array_samples_per_second", rates.array},
                                {"call_seconds", rates.call_seconds},
                                {"difference_from_cpu", rates.difference}});
            if (sample_rate) {
                rows.back()["block_over_sample_rate"] = rates.block / *sample_rate;
            }
        }
    }
    fmt::print("{}\n", rows.dump(2));
}

void run_bench(const BenchArguments& given) {
    const Options& options = given.chosen.options;
    check_size("--reference-length", given.length, max_reference_length);
    check_size("--bank", given.bank, max_filter_samples / given.length);
    if ((given.pulses || options.presum > 1) && !given.samples_per_pulse) {
        throw std::invalid_argument("--pulses and --presum need --samples-per-pulse");
    }
    options.validate();

    // The time does not depend on the reference's values.
    std::vector<double> shifts(given.bank);
    std::iota(shifts.begin(), shifts.end(), 0);
    const auto length = static_cast<double>(given.length);
    const Filter reference = doppler_bank(lfm(length, 1, length), shifts, length);

    const std::size_t total =
        std::max((std::size_t{1} << 24) / given.bank / options.channels, 4 * given.length);
    const std::size_t samples = given.samples_per_pulse.value_or(total);
    const std::size_t sums = std::max<std::size_t>(total / samples / options.presum, 1);
    const auto all =
        measure_rates(reference, options, samples, given.pulses.value_or(sums * options.presum),
                      !given.samples_per_pulse);
    if (given.json) {
        print_rates_json(all, given.sample_rate);
    } else {
        print_rates(all, given.sample_rate);
    }
    if (options.device.kind == Device::Kind::cuda && all.back().fault) {
        throw DeviceError(*all.back().fault);
    }
}

} // namespace

void add_bench(CLI::App& app) {
    CLI::App* command = app.add_subcommand(
        "bench", "Time your sizes on the CPU and the GPU, and say what rate each sustains");
    const auto given = std::make_shared<BenchArguments>();
    const auto add_count = [&](const char* name, auto& value, const char* description) {
        command->add_option(name, value, description)->transform(positive(Unit::count));
    };
    add_count("--reference-length", given->length, "Samples in the reference (default 1024)");
    add_count("--samples-per-pulse", given->samples_per_pulse,
              "Without it, the input is one continuous stream");
    add_count("--pulses", given->pulses,
              "Pulses in the array (default: 16 million samples in all)");
    add_count("--bank", given->bank, "References in a bank");
    command->add_option("--sample-rate", given->sample_rate, "Your radio's rate, to compare with")
        ->transform(positive(Unit::hertz));
    given->chosen.add_to(*command, in_bench);
    command->add_flag("--json", given->json, "Print the rates as JSON");
    command->callback([given] { run_bench(*given); });
}

} // namespace pulsecomp::cli
