#pragma once

#include <pulsecomp/doppler.h>
#include <pulsecomp/options.h>

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

/// Every member of Options and DopplerOptions, as Python and the command line name it. The Python
/// keywords, their checks and the command's flags all follow from this table.
namespace pulsecomp {

/// What an option acts on, which decides the Python functions and blocks that take it.
enum class OptionGroup {
    device,      ///< Chooses or supervises a device. Everything that computes takes it.
    compression, ///< Everything that correlates with a reference takes it.
    channels,    ///< Only for what cannot read the channels from an array's shape.
    stream,      ///< Only for the compression blocks.
    maps,        ///< Shapes the range-Doppler maps, or says what their bins measure.
    detection,   ///< Sets the search of those maps, so it is refused without `detect`.
};

/// What a user may give for an option. Each comment names the OptionValue that stands for it.
enum class OptionKind {
    name,           ///< A std::string that names one of a few choices.
    window,         ///< A std::string that names a window, or a std::vector<double> of weights.
    flag,           ///< A bool.
    count,          ///< A std::size_t.
    positive_count, ///< A std::size_t above zero.
    number,         ///< A double with no unit.
    seconds,        ///< A double.
    hertz,          ///< A double above zero.
    speed,          ///< A double above zero, in metres a second.
    gate,           ///< A CountPair of bins: the start and the stop.
    cells,          ///< A CountPair of cells: in Doppler and in range.
    calibration,    ///< A std::vector<ChannelResponse>.
};

using CountPair = std::pair<std::size_t, std::size_t>;
using OptionValue = std::variant<bool, std::size_t, double, std::string, CountPair,
                                 std::vector<double>, std::vector<ChannelResponse>>;

/// The subcommands of `pulsecomp`, as bits that can be combined.
enum Subcommand : unsigned {
    in_compress = 1,
    in_detect = 2,
    in_bench = 4,
    in_waveform = 8,
};

/// One option.
struct OptionRow {
    struct Storage {
        OptionKind kind;
        /// Sets the option's member. Throws std::invalid_argument for a name that it does not know.
        std::function<void(const OptionValue&)> set;
        /// For OptionKind::flag, the value that the command's flag sets.
        bool flagged = true;
    };

    struct Flag {
        unsigned subcommands = 0; ///< Those that have the flag. With none, it is only for Python.
        const char* name = "";
        const char* help = "";
        const char* placeholder = "NAME"; ///< Stands for a name in the help.
    };

    const char* keyword;
    OptionGroup group;
    Storage storage;
    Flag flag = {};
};

/// The table, with each row bound to its member of `options` or `doppler`. Both must outlive it.
std::vector<OptionRow> option_table(Options& options, DopplerOptions& doppler);

} // namespace pulsecomp
