#pragma once

#include "framing/interval_cutter.h"

#include <pulsecomp/doppler.h>
#include <pulsecomp/output_file.h>

#include <string>
#include <string_view>

namespace pulsecomp::io {

/// Writes a line for each detection as CSV, TSV or JSON Lines, with the same fields in each. The
/// file's extension chooses among them, and "-" is standard output. Nothing appears under a file's
/// name until commit(). One thread at a time may call it.
class DetectionTable {
public:
    /// With `json`, it writes JSON Lines whatever the name.
    DetectionTable(const std::string& path, bool json, const Overwrite& overwrite);

    /// Throws std::invalid_argument if the name promises another format, as the constructor does.
    static void check_name(const std::string& path, bool json);

    /// Appends the targets of one map.
    void add(const Interval& interval, const MapAxes& axes, const MapReport& report);
    void commit() { file_.commit(); }

private:
    enum class Format { csv, tsv, json_lines };

    static Format format_of(const std::string& path, bool json);
    std::string number(double value, int decimals) const;

    Format format_;
    OutputFile file_;
    bool begun_ = false;
};

} // namespace pulsecomp::io
