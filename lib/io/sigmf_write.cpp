#include "core/nearest_count.h"
#include "io/sigmf.h"
#include "io/sigmf_json.h"
#include "io/timeline.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <map>
#include <set>

namespace pulsecomp::io {
namespace {

std::string to_text(const Json& root, int indent = -1) {
    return root.dump(indent, ' ', false, Json::error_handler_t::replace);
}

bool is_text(const Json& value) {
    return value.is_string();
}

bool is_count(const Json& value) {
    return as_count(value).has_value();
}

bool is_frequency(const Json& value) {
    return value.is_number() && std::abs(value.get<double>()) <= 1e12;
}

bool is_time(const Json& value) {
    return value.is_string() && is_datetime(value.get<std::string>());
}

bool is_point(const Json& value) {
    const Json& coordinates = member(value, "coordinates");
    const auto numbers = [](const Json& array) {
        return array.is_array() && std::ranges::all_of(array, &Json::is_number);
    };
    const Json& box = member(value, "bbox");
    return member(value, "type") == "Point" && numbers(coordinates) && coordinates.size() >= 2 &&
           coordinates.size() <= 3 &&
           (!value.contains("bbox") || (numbers(box) && box.size() >= 4));
}

/// Moves the fields that SigMF's schema would refuse under `pulsecomp:invalid`, and notes the
/// namespaces in use.
void set_invalid_aside(Json& object, std::set<std::string>& namespaces) {
    static const std::map<std::string, bool (*)(const Json&)> checks = {
        {"core:author", is_text},
        {"core:collection", is_text},
        {"core:comment", is_text},
        {"core:data_doi", is_text},
        {"core:datetime", is_time},
        {"core:description", is_text},
        {"core:freq_lower_edge", is_frequency},
        {"core:freq_upper_edge", is_frequency},
        {"core:frequency", is_frequency},
        {"core:generator", is_text},
        {"core:geolocation", is_point},
        {"core:global_index", is_count},
        {"core:hw", is_text},
        {"core:label", is_text},
        {"core:license", is_text},
        {"core:meta_doi", is_text},
        {"core:offset", is_count},
        {"core:recorder", is_text},
        {"core:sample_count", is_count},
        {"core:sample_start", is_count},
        {"core:uuid", is_text}};
    Json invalid;
    for (auto field = object.begin(); field != object.end();) {
        const std::string& key = field.key();
        if (const std::size_t colon = key.find(':'); colon != std::string::npos) {
            namespaces.insert(key.substr(0, colon));
        }
        if (const auto check = checks.find(key); check != checks.end() && !check->second(*field)) {
            invalid[key] = std::move(*field);
            field = object.erase(field);
        } else {
            ++field;
        }
    }
    if (!invalid.is_null()) {
        object["pulsecomp:invalid"] = std::move(invalid);
    }
}

/// The captures or annotations, each with a start, in order.
Json valid_segments(Json segments, std::set<std::string>& namespaces) {
    Json::array_t valid;
    for (Json& segment : segments) {
        if (segment.is_object()) {
            segment.erase("core:header_bytes");
            set_invalid_aside(segment, namespaces);
            segment["core:sample_start"] = as_count(segment["core:sample_start"]).value_or(0);
            valid.push_back(std::move(segment));
        }
    }
    std::ranges::stable_sort(valid, {}, [](const Json& segment) {
        return segment["core:sample_start"].get<std::uint64_t>();
    });
    return valid;
}

Json declare_extensions(const Json& declared, std::set<std::string> namespaces) {
    Json extensions = Json::array();
    const auto declare = [&](const std::string& name, const Json& version, bool optional) {
        extensions.push_back({{"name", name},
                              {"version", version.is_string() ? version : "unknown"},
                              {"optional", optional}});
    };
    namespaces.erase("core");
    namespaces.erase("pulsecomp");
    for (const Json& extension : declared) {
        if (const Json& name = member(extension, "name"); name.is_string() && name != "pulsecomp") {
            declare(name, member(extension, "version"), member(extension, "optional") != false);
            namespaces.erase(name.get<std::string>());
        }
    }
    for (const std::string& name : namespaces) {
        // SigMF 0.0.x declared extensions as an object of versions.
        declare(name, member(declared, name.c_str()), true);
    }
    declare("pulsecomp", extension_version, true);
    return extensions;
}

} // namespace

std::string sigmf_datetime(std::uint64_t unix_milliseconds) {
    const std::tm utc = fmt::gmtime(static_cast<std::time_t>(unix_milliseconds / 1000));
    return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", utc, unix_milliseconds % 1000);
}

std::string make_sigmf(const RecordingInfo& info, std::uint64_t unix_milliseconds) {
    Json root = {{"captures", Json::array()}, {"annotations", Json::array()}};
    root["global"] = {{"core:datatype", info.datatype}, {"core:num_channels", info.channels}};
    if (info.sample_rate) {
        root["global"]["core:sample_rate"] = *info.sample_rate;
    }
    for (const Capture& capture : info.captures) {
        Json fields = {{"core:sample_start", capture.start}};
        if (capture.frequency) {
            fields["core:frequency"] = *capture.frequency;
        }
        if (capture.time && info.sample_rate) {
            const auto index = nearest_count(capture.time->samples_since({}, *info.sample_rate));
            if (index > 0 || info.captures.size() > 1) {
                fields["core:global_index"] = index;
            }
        }
        root["captures"].push_back(std::move(fields));
    }
    constexpr std::uint64_t year_10000 = 253'402'300'800'000;
    if (unix_milliseconds > 0 && unix_milliseconds < year_10000) {
        root["captures"][0]["core:datetime"] = sigmf_datetime(unix_milliseconds);
    }
    return to_text(root);
}

std::string move_sigmf_indices(const std::string& metadata, const IndexMap& map) {
    Json root = Json::parse(metadata);
    const std::uint64_t origin = index_origin(root);
    const auto moved = [&](std::uint64_t index) {
        return index < origin ? index : origin + map(index - origin);
    };
    for (const char* const section : {"captures", "annotations"}) {
        for (Json& segment : root[section]) {
            const auto start = as_count(member(segment, "core:sample_start"));
            if (!start) {
                continue;
            }
            segment["core:sample_start"] = moved(*start);
            if (const auto count = as_count(member(segment, "core:sample_count"))) {
                segment["core:sample_count"] = moved(*start + *count) - moved(*start);
            }
        }
    }
    return to_text(root);
}

std::string begin_sigmf_captures_at(const std::string& metadata, std::uint64_t first) {
    Json root = Json::parse(metadata);
    first += index_origin(root);
    Json captures = Json::array();
    for (Json& capture : root["captures"]) {
        const std::uint64_t start = as_count(member(capture, "core:sample_start")).value_or(0);
        if (start <= first && capture.is_object()) {
            captures.clear();
            if (const auto index = as_count(member(capture, "core:global_index"))) {
                capture["core:global_index"] = *index + (first - start);
            }
        }
        captures.push_back(std::move(capture));
    }
    root["captures"] = std::move(captures);
    return to_text(root);
}

std::string set_extension_fields(const std::string& metadata, const ExtensionFields& fields) {
    Json root = Json::parse(metadata);
    auto& global = root["global"].get_ref<Json::object_t&>();
    const auto is_ours = [](const auto& field) { return field.first.starts_with("pulsecomp:"); };
    // The captures' fields describe the pulses as they were recorded, before any gate or presum.
    if (std::erase_if(global, is_ours) > 0 && member(root, "captures").is_array()) {
        for (Json& capture : root["captures"]) {
            if (auto* const own = capture.get_ptr<Json::object_t*>()) {
                std::erase_if(*own, [&](const auto& field) {
                    return is_ours(field) && field.first != "pulsecomp:invalid";
                });
            }
        }
    }
    for (const auto& [name, value] : fields) {
        global["pulsecomp:" + name] = std::visit([](const auto& v) { return Json(v); }, value);
    }
    return to_text(root);
}

std::string finish_sigmf(const std::string& metadata, const SigmfData& data) {
    Json source = Json::parse(metadata);
    Json global = source.value("global", Json::object());
    for (const char* const key : {"core:dataset", "core:trailing_bytes", "core:metadata_only",
                                  "core:sha512", "core:sample_rate", "core:data_doi"}) {
        global.erase(key);
    }
    global["core:version"] = "1.2.0";
    global["core:datatype"] = data.datatype.name();
    global["core:num_channels"] = data.channels;
    if (data.sample_rate) {
        global["core:sample_rate"] = *data.sample_rate;
    }
    if (!data.sha512.empty()) {
        global["core:sha512"] = data.sha512;
    }

    std::set<std::string> namespaces;
    set_invalid_aside(global, namespaces);
    Json root;
    for (const char* const section : {"captures", "annotations"}) {
        root[section] = valid_segments(std::move(source[section]), namespaces);
    }
    if (root["captures"].empty()) {
        root["captures"].push_back({{"core:sample_start", global.value("core:offset", Json(0))}});
    }
    global["core:extensions"] = declare_extensions(global["core:extensions"], namespaces);
    root["global"] = std::move(global);

    // Indenting must not take it past what we would read back.
    std::string text = to_text(root, 2);
    return (text.size() < max_metadata_bytes ? text : to_text(root)) + '\n';
}

std::string filter_to_sigmf(const Filter& filter, const std::string& description) {
    Json fields = {{"bank", filter.bank}, {"cycle", filter.cycle}, {"lead", filter.lead}};
    for (const Sample& sample : filter.waveform) {
        fields["transmitted"].push_back({sample.real(), sample.imag()});
    }
    for (const std::complex<double> phase : filter.phases) {
        // Eight decimals hold all that a float does, in half the text.
        fields["phases"].push_back(std::round(std::arg(phase) * 1e8) / 1e8);
    }
    Json root;
    root["global"]["pulsecomp:filter"] = std::move(fields);
    if (!description.empty()) {
        root["global"]["core:description"] = description;
    }
    std::string text = to_text(root);
    if (text.size() > max_metadata_bytes - 4096) {
        throw std::invalid_argument(fmt::format(
            "the {} transmitted samples and {} phases of this filter pass the metadata limit of {} "
            "MiB",
            filter.waveform.size(), filter.phases.size(), max_metadata_bytes >> 20));
    }
    return text;
}

} // namespace pulsecomp::io
