#include "jobs/detection_table.h"

#include "io/layout.h"
#include "io/output_name.h"

#include <pulsecomp/detection_fields.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace pulsecomp::io {
namespace {

std::vector<std::string_view> detection_columns() {
    std::vector<std::string_view> names{"time"};
    std::ranges::transform(target_fields, std::back_inserter(names), &TargetField::name);
    std::ranges::transform(report_fields, std::back_inserter(names), &ReportField::name);
    return names;
}

} // namespace

DetectionTable::DetectionTable(const std::string& path, bool json, const Overwrite& overwrite)
    : format_(format_of(path, json)), file_(path, overwrite) {}

void DetectionTable::check_name(const std::string& path, bool json) {
    check_output_name(path, {".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"},
                      ".csv, .tsv or .jsonl");
    if (extension_of(path) == ".json" && !json) {
        throw std::invalid_argument(fmt::format(
            "{} would hold JSON Lines, not one JSON document; name it .jsonl, or add --json",
            path));
    }
}

DetectionTable::Format DetectionTable::format_of(const std::string& path, bool json) {
    check_name(path, json);
    const std::string extension = extension_of(path);
    if (json || extension == ".jsonl" || extension == ".ndjson") {
        return Format::json_lines;
    }
    return extension == ".tsv" || extension == ".txt" ? Format::tsv : Format::csv;
}

std::string DetectionTable::number(double value, int decimals) const {
    const bool json = format_ == Format::json_lines;
    if (!std::isfinite(value) && (json || std::isnan(value))) {
        return json ? "null" : "";
    }
    return decimals > 0 ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.8g}", value);
}

void DetectionTable::add(const Interval& interval, const MapAxes& axes, const MapReport& report) {
    static const std::vector<std::string_view> names = detection_columns();
    const std::string_view separator = format_ == Format::tsv ? "\t" : ",";
    std::string text;
    if (format_ != Format::json_lines && !std::exchange(begun_, true)) {
        text = fmt::format("{}\n", fmt::join(names, separator));
    }
    // The recording's gaps cost pulses that the map itself cannot tell from silence.
    MapReport whole = report;
    whole.lost_pulses = interval.lost_with(report.lost);
    std::vector<std::string> values;
    for (const TargetDetection& target : report.targets) {
        values = {number(interval.middle(axes.pulses, interval.pri.value_or(axes.pri)), 7)};
        for (const TargetField& field : target_fields) {
            values.push_back(number(target.*field.member, field.decimals));
        }
        for (const ReportField& field : report_fields) {
            values.push_back(fmt::to_string(whole.*field.member));
        }
        if (format_ != Format::json_lines) {
            text += fmt::format("{}\n", fmt::join(values, separator));
            continue;
        }
        text += R"({"version":1)";
        for (std::size_t column = 0; column < names.size(); ++column) {
            text += fmt::format(R"(,"{}":{})", names[column], values[column]);
        }
        text += "}\n";
    }
    file_.write(text);
}

} // namespace pulsecomp::io
