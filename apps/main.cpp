#include "commands.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <new>
#include <system_error>

namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// Shows an option as "--duration SECONDS", without its C++ type or the options that it needs.
class HelpFormatter final : public CLI::Formatter {
public:
    std::string make_option_opts(const CLI::Option* option) const override {
        if (option->get_expected_max() == 0 || option->get_positional()) {
            return {};
        }
        const std::string type = option->get_type_name();
        const bool checked = type.starts_with("FLOAT:") || type.starts_with("UINT:") ||
                             type.starts_with("INT:") || type.starts_with("TEXT:");
        const std::string preset = option->get_default_str();
        return fmt::format(" {}{}{}", checked ? type.substr(type.rfind(':') + 1) : type,
                           preset.empty() ? "" : "=" + preset,
                           option->get_required() ? " (required)" : "");
    }
};

int report_failure(const char* message, int status) {
    std::fprintf(stderr, "pulsecomp: %s\n", message);
    return status;
}

/// The next file that is opened would take the place of a closed standard stream, and receive what
/// is printed. These placeholders fail as the closed streams would.
void hold_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0) {
            ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

void finish_report() {
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write standard output");
    }
}

int run_command(int argc, char** argv) {
    CLI::App app("Radar and sonar pulse compression, on CUDA and the CPU", "pulsecomp");
    app.set_version_flag("--version", "pulsecomp " PULSECOMP_VERSION);
    app.require_subcommand(0, 1);
    app.formatter(std::make_shared<HelpFormatter>());
    app.get_formatter()->column_width(32);

    using namespace pulsecomp::cli;
    for (const auto add :
         {add_compress, add_detect, add_waveform, add_calibrate, add_doctor, add_bench}) {
        add(app);
    }

    try {
        app.parse(argc, argv);
    } catch (const CLI::RuntimeError& error) {
        return error.get_exit_code();
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        // CLI11 reports a missing option before a stray word, though a misspelling causes both.
        const std::vector<std::string> stray = app.remaining(true);
        const std::string message =
            stray.empty() ? error.what() : fmt::format("unknown argument '{}'", stray.front());
        return report_failure(fmt::format("{} (see --help)", message).c_str(), usage_status);
    }
    if (app.get_subcommands().empty()) {
        fmt::print(stderr, "{}", app.help());
        return usage_status;
    }
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    // A file that passes `ulimit -f` then fails as on a full disk, with a message.
    std::signal(SIGXFSZ, SIG_IGN);
    hold_closed_streams();
    try {
        const int status = run_command(argc, argv);
        finish_report();
        return status;
    } catch (const std::bad_alloc&) {
        return report_failure("out of memory", failure_status);
    } catch (const std::exception& error) {
        return report_failure(error.what(), failure_status);
    }
}
