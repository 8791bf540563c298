#include "commands.h"
#include "units.h"

#include <pulsecomp/diagnosis.h>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cstdio>
#include <cstdlib>

namespace pulsecomp::cli {
namespace {

struct Checkup {
    Diagnosis diagnosis;
    std::map<int, SoakReport> soaks;

    bool healthy() const {
        return !diagnosis.fault && std::ranges::none_of(diagnosis.cards, [](const auto& card) {
            return card.fault.has_value();
        });
    }
};

nlohmann::ordered_json fault_json(const std::optional<Fault>& fault) {
    if (!fault) {
        return nullptr;
    }
    return {{"stage", fault->stage}, {"error", fault->error}, {"remedy", fault->cause}};
}

void print_checkup_json(const Checkup& checkup) {
    const Diagnosis& diagnosis = checkup.diagnosis;
    auto cards = nlohmann::ordered_json::array();
    for (const CardReport& card : diagnosis.cards) {
        cards.push_back(
            {{"device", fmt::format("cuda:{}", card.index)},
             {"name", card.name},
             {"capability", card.capability},
             {"has_code", card.has_code},
             {"watchdog", card.watchdog},
             {"free_bytes", card.free_bytes},
             {"total_bytes", card.total_bytes},
             {"page_locking", card.page_locking},
             {"link_bytes_per_second",
              {{"up", card.link.up}, {"down", card.link.down}, {"each_way", card.link.each_way}}},
             {"self_test_passed", card.self_test_passed},
             {"operations_passed", card.operations_passed},
             {"fault", fault_json(card.fault)}});
        if (const auto soaked = checkup.soaks.find(card.index); soaked != checkup.soaks.end()) {
            cards.back()["soak"] = {{"samples", soaked->second.samples},
                                    {"worst_error", soaked->second.worst_error}};
        }
    }
    const nlohmann::ordered_json report{{"ok", checkup.healthy()},
                                        {"driver", diagnosis.driver},
                                        {"toolkit", diagnosis.toolkit},
                                        {"architectures", diagnosis.architectures},
                                        {"fault", fault_json(diagnosis.fault)},
                                        {"cards", cards}};
    fmt::print("{}\n", report.dump(2));
}

void print_row(std::string_view label, std::string_view text) {
    fmt::print("{:<16}{}\n", label, text);
}

void print_fault(const std::optional<Fault>& fault) {
    if (fault) {
        print_row("FAULT", fault->stage + ": " + fault->error);
        print_row("Remedy", fault->cause);
    }
}

void print_card(const CardReport& card) {
    fmt::print("\n");
    print_row(fmt::format("cuda:{}", card.index),
              fmt::format("{}, compute capability {}", card.name, card.capability));
    print_row("  Watchdog",
              card.watchdog ? "yes, it drives a display; kernels are kept short" : "no");
    if (card.has_code) {
        print_row("  Code", "this build has code for it");
        print_row("  Memory",
                  fmt::format("{} of {} MiB free", card.free_bytes >> 20, card.total_bytes >> 20));
        print_row("  Page-locking",
                  card.page_locking
                      ? "yes"
                      : "refused, so blocks copy through staging memory, more slowly");
    }
    if (card.link.each_way > 0) {
        print_row("  Link",
                  fmt::format(
                      "{:.1f} GB/s up, {:.1f} down, {:.1f} each way at once ({:.2f} GS/s of cf32)",
                      card.link.up / 1e9, card.link.down / 1e9, card.link.each_way / 1e9,
                      card.link.each_way / 8e9));
    }
    if (!card.operations_passed.empty()) {
        print_row("  Self-test",
                  fmt::format("passed for {}", fmt::join(card.operations_passed, ", ")));
    }
}

void print_checkup(const Checkup& checkup) {
    const Diagnosis& diagnosis = checkup.diagnosis;
    print_row("Driver", diagnosis.driver.empty() ? "none found" : "runs CUDA " + diagnosis.driver);
    print_row("This build", diagnosis.toolkit.empty()
                                ? "has no CUDA"
                                : fmt::format("CUDA {}, architectures {}", diagnosis.toolkit,
                                              diagnosis.architectures));
    print_fault(diagnosis.fault);
    for (const CardReport& card : diagnosis.cards) {
        print_card(card);
        if (const auto soaked = checkup.soaks.find(card.index); soaked != checkup.soaks.end()) {
            print_row("  Soak", fmt::format("{} samples matched the CPU, to {:.1e} at worst",
                                            soaked->second.samples, soaked->second.worst_error));
        }
        print_fault(card.fault);
    }
    fmt::print("\n{}\n", checkup.healthy()
                             ? "All is well."
                             : "Where the GPU cannot be used, device \"auto\" takes the CPU.");
}

void run_doctor(bool json, double soak_seconds) {
    Checkup checkup{diagnose(), {}};
    for (CardReport& card : checkup.diagnosis.cards) {
        if (soak_seconds > 0 && !card.fault) {
            card.fault = (checkup.soaks[card.index] = soak(card.index, soak_seconds)).fault;
        }
    }
    (json ? print_checkup_json : print_checkup)(checkup);
    if (!checkup.healthy()) {
        // An ordinary exit shuts CUDA down, and would wait for a driver that has hung.
        std::fflush(stdout);
        std::_Exit(1);
    }
}

} // namespace

void add_doctor(CLI::App& app) {
    CLI::App* command =
        app.add_subcommand("doctor", "Check the driver and each GPU, and say how to mend a fault");
    const auto json = std::make_shared<bool>();
    const auto seconds = std::make_shared<double>();
    command->add_flag("--json", *json, "Print the report as JSON");
    command->add_option("--soak", *seconds, "Check each card against the CPU for this long")
        ->transform(positive(Unit::seconds))
        ->type_name("SECONDS");
    command->callback([json, seconds] { run_doctor(*json, *seconds); });
}

} // namespace pulsecomp::cli
