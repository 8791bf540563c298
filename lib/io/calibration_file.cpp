#include <pulsecomp/calibration.h>

#include "core/positive.h"
#include "io/output_name.h"

#include <pulsecomp/limits.h>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cerrno>
#include <cmath>
#include <fstream>
#include <numbers>
#include <stdexcept>
#include <system_error>

namespace pulsecomp {
namespace {

constexpr std::string_view calibration_format = "pulsecomp-calibration";
constexpr int calibration_version = 1;
constexpr double radians_per_degree = std::numbers::pi / 180;

/// Whether two rates are one, given that a radio reports what its clock can make.
bool same_radio_rate(double a, double b) {
    return std::abs(a - b) <= 1e-6 * std::abs(b);
}

double calibration_number(const nlohmann::json& object, const char* key) {
    if (!object.contains(key) || !object[key].is_number()) {
        throw std::invalid_argument(fmt::format("\"{}\" is missing or is not a number", key));
    }
    return object[key].get<double>();
}

Calibration parse_own_calibration(const nlohmann::json& file) {
    if (const double version = calibration_number(file, "version");
        version != calibration_version) {
        throw std::invalid_argument(fmt::format("it has version {}, and this program reads {}",
                                                version, calibration_version));
    }
    if (!file.contains("channels") || !file["channels"].is_array()) {
        throw std::invalid_argument("\"channels\" is missing or is not a list");
    }
    Calibration calibration;
    if (file.contains("sample_rate") && !file["sample_rate"].is_null()) {
        calibration.sample_rate = calibration_number(file, "sample_rate");
    }
    for (const nlohmann::json& channel : file["channels"]) {
        const double delay = calibration_number(channel, "delay_samples");
        const double level = std::pow(10, calibration_number(channel, "gain_db") / 20);
        const double phase = calibration_number(channel, "phase_degrees") * radians_per_degree;
        calibration.channels.push_back({delay, std::polar(level, phase)});
    }
    return calibration;
}

Calibration parse_plasma_delays(const nlohmann::json& file, const RadioSettings& settings) {
    std::vector<Calibration> fitting;
    std::string listing;
    for (const auto& [radio, entries] : file.get_ref<const nlohmann::json::object_t&>()) {
        if (!entries.is_array()) {
            listing.clear();
            break;
        }
        for (const nlohmann::json& entry : entries) {
            const double rate = calibration_number(entry, "samp_rate");
            const double clock = calibration_number(entry, "master_clock_rate");
            const double delay = calibration_number(entry, "delay");
            listing += fmt::format("\n  {} at {} MS/s with a {} MHz clock: {} samples", radio,
                                   rate / 1e6, clock / 1e6, delay);
            if ((settings.radio.empty() || settings.radio == radio) &&
                same_radio_rate(settings.sample_rate.value_or(rate), rate) &&
                same_radio_rate(settings.master_clock_rate.value_or(clock), clock)) {
                fitting.push_back({rate, {{delay, 1}}});
            }
        }
    }
    if (listing.empty()) {
        throw std::invalid_argument("it is neither a calibration file nor gr-plasma's delay file");
    }
    if (fitting.size() != 1) {
        throw std::invalid_argument(fmt::format(
            "{} of its entries fit. Pick one by radio, sample rate and master clock rate, with "
            "`pulsecomp calibrate` or read_calibration():{}",
            fitting.empty() ? "none" : std::to_string(fitting.size()), listing));
    }
    return fitting.front();
}

Calibration parse_calibration(std::string_view text, const RadioSettings& settings) {
    if (text.size() > max_calibration_bytes) {
        throw std::invalid_argument(fmt::format(
            "it is over {} KiB, too large for a calibration file", max_calibration_bytes >> 10));
    }
    nlohmann::json file;
    try {
        file = nlohmann::json::parse(text);
    } catch (const nlohmann::json::exception& error) {
        // The message ends by quoting bytes of the file, which may not be text.
        const std::string_view what = error.what();
        throw std::invalid_argument(
            fmt::format("it is not JSON in UTF-8: {}", what.substr(0, what.find("; last read"))));
    }
    if (!file.is_object()) {
        throw std::invalid_argument("it is not a JSON object");
    }
    const bool own = file.contains("format") && file["format"] == calibration_format;
    if (own && (!settings.radio.empty() || settings.master_clock_rate)) {
        throw std::invalid_argument("a radio and a master clock rate pick from gr-plasma's delay "
                                    "file, and do not apply to a calibration file");
    }
    Calibration calibration =
        own ? parse_own_calibration(file) : parse_plasma_delays(file, settings);
    calibration.validate(settings.sample_rate);
    return calibration;
}

} // namespace

void Calibration::validate(std::optional<double> rate) const {
    check_size("the number of calibrated channels", channels.size(), max_channels);
    for (std::size_t index = 0; index < channels.size(); ++index) {
        const auto& [delay, gain] = channels[index];
        if (!std::isfinite(delay) || !std::isnormal(std::abs(gain))) {
            throw std::invalid_argument(fmt::format(
                "the calibration of channel {} needs a finite delay and a finite gain above zero",
                index));
        }
    }
    if (sample_rate) {
        check_positive("sample_rate", *sample_rate);
    }
    if (rate && sample_rate && !same_radio_rate(*rate, *sample_rate)) {
        throw std::invalid_argument(
            fmt::format("the calibration was measured at {} samples a second, and not {}; a "
                        "radio's delay changes with its rate, so calibrate again",
                        *sample_rate, *rate));
    }
}

Calibration read_calibration(const std::filesystem::path& path, const RadioSettings& settings) {
    std::ifstream stream(path, std::ios::binary);
    std::string text(max_calibration_bytes + 1, '\0');
    if (!stream || stream.read(text.data(), std::ssize(text)).bad()) {
        throw std::system_error(errno, std::generic_category(),
                                fmt::format("cannot read {}", path.string()));
    }
    text.resize(stream.gcount());
    try {
        return parse_calibration(text, settings);
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: {}", path.string(), error.what()));
    }
}

std::string to_json(const Calibration& calibration) {
    calibration.validate();
    nlohmann::json file = {{"format", calibration_format}, {"version", calibration_version}};
    if (calibration.sample_rate) {
        file["sample_rate"] = *calibration.sample_rate;
    }
    for (const auto& [delay, gain] : calibration.channels) {
        file["channels"].push_back({{"delay_samples", delay},
                                    {"gain_db", 20 * std::log10(std::abs(gain))},
                                    {"phase_degrees", std::arg(gain) / radians_per_degree}});
    }
    return file.dump(2) + '\n';
}

void write_calibration(const std::filesystem::path& path, const Calibration& calibration,
                       const Overwrite& overwrite) {
    io::check_output_name(path, {".json", ".txt"}, ".json");
    OutputFile file(path, overwrite);
    file.write(to_json(calibration));
    file.commit();
}

} // namespace pulsecomp
