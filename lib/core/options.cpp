#include <pulsecomp/limits.h>
#include <pulsecomp/options.h>

#include "core/choice.h"

#include <charconv>
#include <cmath>

namespace pulsecomp {

Device Device::parse(std::string_view text) {
    constexpr std::string_view numbered = "cuda:";
    if (text.starts_with(numbered)) {
        int index = -1;
        const char* end = text.data() + text.size();
        if (std::from_chars(text.data() + numbered.size(), end, index).ptr == end && index >= 0) {
            return {Kind::cuda, index};
        }
        throw std::invalid_argument(
            fmt::format("unknown device '{}'; name a card by its number, as in cuda:0", text));
    }
    return {parse_choice<Kind>("device", text,
                               {{"auto", Kind::automatic},
                                {"cpu", Kind::cpu},
                                {"cuda", Kind::cuda},
                                {"cuda:N", Kind::cuda}})};
}

std::string Device::name() const {
    if (kind == Kind::cuda) {
        return fmt::format("cuda:{}", index);
    }
    return kind == Kind::cpu ? "cpu" : "auto";
}

Normalize parse_normalize(std::string_view text) {
    using enum Normalize;
    return parse_choice<Normalize>("normalize", text,
                                   {{"peak", peak}, {"noise", noise}, {"none", none}});
}

InputFormat parse_input_format(std::string_view text) {
    using enum InputFormat;
    return parse_choice<InputFormat>("input_format", text,
                                     {{"cf32", cf32},
                                      {"ci16", ci16},
                                      {"ci8", ci8},
                                      {"cu8", cu8},
                                      {"rf32", rf32},
                                      {"ri16", ri16}});
}

Output parse_output(std::string_view text) {
    using enum Output;
    return parse_choice<Output>(
        "output", text,
        {{"complex", complex}, {"magnitude", magnitude}, {"power", power}, {"db", db}});
}

Method parse_method(std::string_view text) {
    return parse_choice<Method>("method", text,
                                {{"auto", Method::automatic}, {"cufft", Method::cufft}});
}

OnFault parse_on_fault(std::string_view text) {
    return parse_choice<OnFault>("on_fault", text,
                                 {{"cpu", OnFault::cpu}, {"stop", OnFault::stop}});
}

void Options::validate() const {
    check_size("presum", presum, max_presum);
    check_size("channels", channels, max_channels);
    if (threads != 0) {
        check_size("threads", threads, max_threads);
    }
    if (gate && gate->start >= gate->stop) {
        throw std::invalid_argument(fmt::format(
            "gate ({}, {}) is empty: its start must be below its stop", gate->start, gate->stop));
    }
    constexpr double an_hour = 3600;
    if (!(deadline > 0 && deadline <= an_hour)) {
        throw std::invalid_argument(
            fmt::format("deadline is {}, but must be above 0 and at most 3600 seconds", deadline));
    }
    if (!(max_latency >= 0 && max_latency <= an_hour)) {
        throw std::invalid_argument(
            fmt::format("max_latency is {}, but must be from 0 to 3600 seconds", max_latency));
    }
    if (!calibration.empty()) {
        check_size("the calibration's channel count", calibration.size(), max_channels);
    }
    for (const auto& [delay, gain] : calibration) {
        if (!(std::abs(delay) <= max_reference_length) || !std::isnormal(std::abs(gain))) {
            throw std::invalid_argument(
                fmt::format("calibration needs a delay within {} samples and a finite gain above "
                            "zero, but has {} and {}",
                            max_reference_length, delay, std::abs(gain)));
        }
    }
}

} // namespace pulsecomp
