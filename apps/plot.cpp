#include "plot.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

namespace pulsecomp::cli {
namespace {

/// CMake makes this string of draw_plot.py.
constexpr const char* plot_program =
#include "draw_plot.inc"
    ;

std::string plot_interpreter() {
    const char* const chosen = std::getenv("PULSECOMP_PYTHON");
    return chosen != nullptr ? chosen : PULSECOMP_PYTHON;
}

/// Whether draw_plot.py succeeded with this argument, reading `input` and writing `output`.
bool run_python(std::string argument, int input, int output) {
    std::string python = plot_interpreter();
    std::string option = "-c";
    std::string program = plot_program;
    const std::array<char*, 5> arguments = {python.data(), option.data(), program.data(),
                                            argument.data(), nullptr};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, python.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    return error == 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::string picture_format(const std::filesystem::path& path) {
    const std::string extension = CLI::detail::to_lower(path.extension().string());
    if (extension != ".png" && extension != ".svg" && extension != ".pdf") {
        throw std::invalid_argument(
            fmt::format("the plot {} must end in .png, .svg or .pdf", path.string()));
    }
    return extension.substr(1);
}

/// Appends `values` to `arrays`, and says where they are.
template <class T>
nlohmann::json stash(const std::vector<T>& values, std::string& arrays) {
    nlohmann::json place = {arrays.size(), values.size()};
    arrays.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return place;
}

nlohmann::json describe_limits(const std::optional<Span>& limits) {
    return limits ? nlohmann::json(*limits) : nullptr;
}

nlohmann::json describe_panel(const Panel& panel, std::string& arrays) {
    nlohmann::json spec;
    spec["title"] = panel.title;
    spec["x_label"] = panel.x_label;
    spec["y_label"] = panel.y_label;
    spec["x_limits"] = describe_limits(panel.x_limits);
    spec["y_limits"] = describe_limits(panel.y_limits);
    spec["lines"] = spec["marks"] = nlohmann::json::array();
    for (const Line& line : panel.lines) {
        spec["lines"].push_back(
            {{"label", line.label}, {"x", stash(line.x, arrays)}, {"y", stash(line.y, arrays)}});
    }
    for (const Mark& mark : panel.marks) {
        spec["marks"].push_back({mark.x, mark.y, mark.label});
    }
    spec["image"] = nullptr;
    if (const auto& image = panel.image; image && !image->values.empty()) {
        spec["image"] = {{"values", stash(image->values, arrays)},
                         {"columns", image->columns},
                         {"x", image->x},
                         {"y", image->y},
                         {"label", image->label},
                         {"limits", describe_limits(image->limits)}};
    }
    return spec;
}

} // namespace

PlotFile::PlotFile(const std::filesystem::path& path, const Overwrite& overwrite)
    : format_(picture_format(path)), file_(path, overwrite) {
    if (!run_python("--probe", STDIN_FILENO, STDERR_FILENO)) {
        throw std::runtime_error(fmt::format("a plot needs Matplotlib, which {} lacks; install it, "
                                             "or set PULSECOMP_PYTHON to a Python that has it",
                                             plot_interpreter()));
    }
}

void PlotFile::draw(const Figure& figure) {
    std::string arrays;
    nlohmann::json spec = {{"format", format_},
                           {"title", figure.title},
                           {"columns", figure.columns},
                           {"panels", nlohmann::json::array()}};
    for (const Panel& panel : figure.panels) {
        spec["panels"].push_back(describe_panel(panel, arrays));
    }
    const std::string message =
        spec.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + '\n' + arrays;

    const std::unique_ptr<FILE, int (*)(FILE*)> input(std::tmpfile(), std::fclose);
    if (!input || std::fwrite(message.data(), message.size(), 1, input.get()) != 1 ||
        std::fflush(input.get()) != 0 || lseek(fileno(input.get()), 0, SEEK_SET) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write the plot's data");
    }
    if (!run_python("--draw", fileno(input.get()), file_.descriptor())) {
        throw std::runtime_error(
            fmt::format("Matplotlib could not draw {}", file_.path().string()));
    }
    file_.commit();
}

} // namespace pulsecomp::cli
