#include "commands.h"
#include "common_options.h"
#include "units.h"

#include <pulsecomp/rates.h>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <array>

namespace pulsecomp::cli {
namespace {

struct BenchArguments {
    JobSizes sizes;
    std::vector<std::string> operations;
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

void print_rates(const Rates& rates, std::optional<double> sample_rate) {
    if (rates.fault) {
        fmt::print("  {}: not timed: {}\n", rates.device.name(), rates.fault->error);
        return;
    }
    fmt::print("  {}: {}, {}\n", rates.device.name(), rates.device_name, rates.method);
    if (rates.block) {
        fmt::print("    A block sustains {}", rate_text(*rates.block));
        if (sample_rate) {
            fmt::print(", which is {:.3g} times your {}", *rates.block / *sample_rate,
                       rate_text(*sample_rate));
        }
        fmt::print("\n");
    }
    fmt::print("    An array takes {:.1f} us a call, which is {}\n", rates.call_seconds * 1e6,
               rate_text(rates.array));
    if (rates.device.kind == Device::Kind::cuda) {
        fmt::print("    Its result differs from the CPU's by {:.1e}\n", rates.difference);
    }
}

nlohmann::ordered_json rates_json(const std::string& operation, const Rates& rates,
                                  std::optional<double> sample_rate) {
    nlohmann::ordered_json row{{"operation", operation}, {"device", rates.device.name()}};
    if (rates.fault) {
        row["error"] = rates.fault->message();
        return row;
    }
    row.update({{"name", rates.device_name},
                {"method", rates.method},
                {"array_samples_per_second", rates.array},
                {"call_seconds", rates.call_seconds},
                {"difference_from_cpu", rates.difference}});
    if (rates.block) {
        row["block_samples_per_second"] = *rates.block;
    }
    if (rates.block && sample_rate) {
        row["block_over_sample_rate"] = *rates.block / *sample_rate;
    }
    return row;
}

/// A program that reads the JSON gets one row for each device, unless it asks for more.
std::vector<std::string> chosen_operations(const BenchArguments& given) {
    if (given.operations.empty() && given.json) {
        return {"compress"};
    }
    const bool all =
        given.operations.empty() || given.operations == std::vector<std::string>{"all"};
    return all ? operation_names() : given.operations;
}

void run_bench(const BenchArguments& given) {
    const Options& options = given.chosen.options;
    if ((given.sizes.pulses || options.presum > 1) && !given.sizes.samples_per_pulse) {
        throw std::invalid_argument("--pulses and --presum need --samples-per-pulse");
    }
    const std::vector<std::string> operations = chosen_operations(given);
    const bool named = operations == given.operations;
    auto rows = nlohmann::ordered_json::array();
    std::optional<Fault> fault;
    for (const std::string& operation : operations) {
        OperationRates measured;
        try {
            measured = measure_rates(operation, given.sizes, options);
        } catch (const std::invalid_argument& error) {
            // Sizes that suit compression may not suit an operation that nobody asked for by name.
            if (named || operation == operations.front()) {
                throw;
            }
            warn(fmt::format("{} was not timed: {}", operation, error.what()));
            continue;
        }
        if (!given.json) {
            fmt::print("{}{}\n", rows.empty() ? "" : "\n", measured.job);
        }
        for (const Rates& rates : measured.devices) {
            rows.push_back(rates_json(operation, rates, given.sample_rate));
            fault = fault ? fault : rates.fault;
            if (!given.json) {
                print_rates(rates, given.sample_rate);
            }
        }
    }
    if (given.json) {
        fmt::print("{}\n", rows.dump(2));
    }
    if (options.device.kind == Device::Kind::cuda && fault) {
        throw DeviceError(*fault);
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
    command
        ->add_option("--operation", given->operations,
                     fmt::format("Some of {}, or all; by default all, but compress with --json",
                                 fmt::join(operation_names(), ", ")))
        ->delimiter(',')
        ->type_name("NAMES");
    add_count("--reference-length", given->sizes.reference_length,
              "Samples in the reference (default 1024)");
    add_count("--samples-per-pulse", given->sizes.samples_per_pulse,
              "Without it, a stored reference meets one continuous stream");
    add_count("--pulses", given->sizes.pulses,
              "Pulses in the array (default: 16 million samples in all)");
    add_count("--bank", given->sizes.bank, "Stored references in a bank");
    add_count("--interval", given->sizes.interval, "Pulses in each range-Doppler map (default 64)");
    command->add_option("--sample-rate", given->sample_rate, "Your radio's rate, to compare with")
        ->transform(positive(Unit::hertz));
    given->chosen.add_to(*command, in_bench);
    command->add_flag("--json", given->json, "Print the rates as JSON");
    command->callback([given] { run_bench(*given); });
}

} // namespace pulsecomp::cli
