// MATLAB's MAT-files: which variable holds the samples, and what its axes mean.
#include "io/layout.h"
#include "io/mat_file.h"
#include "io/mat_source.h"

#include <pulsecomp/limits.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace pulsecomp::io {
namespace {

std::string size_text(const MatVariable& variable) {
    return fmt::format("{}", fmt::join(variable.dimensions, "x"));
}

std::string list_variables(const std::vector<MatVariable>& variables) {
    constexpr std::size_t most_listed = 20;
    std::vector<std::string> entries;
    for (const MatVariable& variable : variables) {
        if (entries.size() == most_listed) {
            entries.emplace_back("...");
            break;
        }
        entries.push_back(
            fmt::format("{} ({} {})", excerpt(variable.name), size_text(variable), variable.kind));
    }
    return entries.empty() ? "no variables" : fmt::format("{}", fmt::join(entries, ", "));
}

/// Single numbers, flags and text are the settings that were saved beside the samples.
bool may_hold_samples(const MatVariable& variable) {
    const auto& sizes = variable.dimensions;
    const bool several = std::ranges::count(sizes, 1) < std::ssize(sizes);
    return std::ranges::count(sizes, 0) == 0 && variable.kind != "char" &&
           variable.kind != "logical" &&
           (several || variable.kind == "struct" || variable.kind == "cell");
}

MatVariable choose_variable(const std::vector<MatVariable>& variables, const std::string& name) {
    const auto wanted = [&](const MatVariable& variable) {
        return name.empty() ? variables.size() == 1 || may_hold_samples(variable)
                            : variable.name == name;
    };
    if (std::ranges::count_if(variables, wanted) != 1) {
        throw RecordingError(fmt::format(
            "{}; it holds {}",
            name.empty() ? "name the variable that holds the samples, as in FILE.mat:NAME"
                         : "it has no variable " + excerpt(name),
            list_variables(variables)));
    }
    const MatVariable& chosen = *std::ranges::find_if(variables, wanted);
    if (!chosen.datatype) {
        throw RecordingError(fmt::format(
            "the class of {} is {}; save the samples as a full numeric variable of their own",
            excerpt(chosen.name), chosen.kind));
    }
    return chosen;
}

/// What matio lists of a file from hdf5storage has no classes, and stops at the first struct.
MatVariable choose_hdf5storage_variable(MatFile& file, const std::string& name) {
    try {
        return choose_variable(file.variables(), name);
    } catch (const RecordingError&) {
        throw RecordingError(
            "Python's hdf5storage wrote it, and matio may read only the complex arrays of such a "
            "file, and only if it holds no dict; name one as in FILE.mat:NAME, or save the samples "
            "with scipy.io.savemat or numpy.save");
    }
}

MatAxes assign_axes(const MatVariable& variable, std::optional<std::size_t> channels) {
    const auto& sizes = variable.dimensions;
    std::vector<MatAxis> all;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        // A row is one signal, as a column is.
        if (sizes[index] != 1 || !all.empty()) {
            all.push_back({index, sizes[index]});
        }
    }
    while (!all.empty() && all.back().length == 1) {
        all.pop_back();
    }
    if (all.size() > 3) {
        throw RecordingError(
            fmt::format("{} is {}, but may have only three axes: samples, pulses and channels",
                        excerpt(variable.name), size_text(variable)));
    }
    const std::size_t rank = all.size();
    all.resize(3);
    const bool real = !variable.datatype->complex;
    if (rank == 2 && all[1].length == channels) {
        return {all[0], {}, all[1]};
    }
    if (rank == 2 && real && all[1].length == 2) {
        return {all[0], {}, all[1], true};
    }
    if (rank > 1 && real && all[0].length == 2) {
        return {all[1], all[2], all[0], true};
    }
    if (rank == 3 && all[1].length == channels && all[2].length != channels) {
        return {all[0], all[2], all[1]};
    }
    // Phased Array System Toolbox puts the channels second, and has more pulses than channels.
    if (!channels && all[2].length > all[1].length) {
        throw RecordingError(fmt::format(
            "{} is {}, so either of its last two axes could be the channels; give their number, "
            "{} or {}, with --channels (channels=)",
            excerpt(variable.name), size_text(variable), all[1].length, all[2].length));
    }
    return {all[0], all[1], all[2]};
}

} // namespace

MatName split_mat_name(const std::filesystem::path& path) {
    const std::string name = path.filename().string();
    const std::size_t colon = name.rfind(':');
    if (std::error_code ignored; colon == std::string::npos || exists(path, ignored) ||
                                 extension_of(name.substr(0, colon)) != ".mat") {
        return {path, {}};
    }
    return {path.parent_path() / name.substr(0, colon), name.substr(colon + 1)};
}

Layout open_mat(FileSource& source, const MatName& name, std::optional<std::size_t> channels) {
    auto file = std::make_unique<MatFile>(source, name.file == "-" ? "/dev/stdin" : name.file);
    const MatVariable variable = !source.peek(128).contains("hdf5storage")
                                     ? choose_variable(file->variables(), name.variable)
                                     : choose_hdf5storage_variable(*file, name.variable);
    const MatAxes axes = assign_axes(variable, channels);

    Layout layout;
    layout.datatype = *variable.datatype;
    layout.datatype.complex |= axes.pairs;
    layout.info.iq_assumed = axes.pairs && !channels && axes.pulses.length == 1;
    layout.info.channels = axes.pairs ? 1 : axes.across.length;
    if (layout.info.channels < 1 || layout.info.channels > max_channels) {
        throw RecordingError(fmt::format("{} is {}, but may have from 1 to {} channels",
                                         excerpt(variable.name), size_text(variable),
                                         max_channels));
    }
    auto& shape = layout.info.shape;
    shape = {axes.samples.length};
    if (axes.pulses.length != 1 && axes.samples.length > 0) {
        layout.info.samples_per_pulse = axes.samples.length;
        shape.insert(shape.begin(), axes.pulses.length);
    }
    if (layout.info.channels > 1) {
        shape.insert(shape.begin(), layout.info.channels);
    }
    layout.source = open_mat_source(std::move(file), variable, axes);
    layout.extents = {{0, layout.source->size().value_or(0)}};
    return layout;
}

} // namespace pulsecomp::io
