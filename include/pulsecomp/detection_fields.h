#pragma once

#include <pulsecomp/doppler.h>

#include <algorithm>
#include <array>

/// The fields of a detection. The command's columns, Python's structured arrays and the vectors of
/// the block's message all follow from these tables. Users' programs rely on the order of each of
/// those, so a new field takes the last place in all three.
namespace pulsecomp {

/// A value that each target has for itself.
struct TargetField {
    const char* name;
    double TargetDetection::* member;
    /// Whether it needs the map's axes. Cfar knows none, so its detections lack such a field.
    bool physical;
    /// Digits after the point in a text file. With 0, it has eight significant digits instead.
    int decimals;
    int place_in_array;
    int place_in_message;
};

/// In the order of a text file's columns.
inline constexpr std::array target_fields{
    TargetField{"range", &TargetDetection::range, true, 0, 4, 0},
    TargetField{"velocity", &TargetDetection::velocity, true, 0, 6, 1},
    TargetField{"doppler", &TargetDetection::doppler, true, 0, 5, 2},
    TargetField{"snr_db", &TargetDetection::snr_db, false, 2, 2, 3},
    TargetField{"power", &TargetDetection::power, false, 0, 3, 6},
    TargetField{"range_bin", &TargetDetection::range_bin, false, 3, 1, 4},
    TargetField{"doppler_bin", &TargetDetection::doppler_bin, false, 3, 0, 5},
};

/// The same fields in the order of another output, such as `&TargetField::place_in_array`.
constexpr auto target_fields_by(int TargetField::* place) {
    auto fields = target_fields;
    std::ranges::sort(fields, {}, place);
    return fields;
}

/// A count that the targets of one map share.
struct ReportField {
    const char* name;
    std::size_t MapReport::* member;
};

/// Text files and arrays repeat these after each target's own fields.
inline constexpr std::array report_fields{
    ReportField{"interval", &MapReport::interval},
    ReportField{"channel", &MapReport::channel},
    ReportField{"lost_pulses", &MapReport::lost_pulses},
};

} // namespace pulsecomp
