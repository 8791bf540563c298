#include "commands.h"
#include "common_options.h"
#include "plot.h"
#include "units.h"

#include <pulsecomp/analysis.h>
#include <pulsecomp/codes.h>
#include <pulsecomp/design.h>
#include <pulsecomp/recording_writer.h>
#include <pulsecomp/waveform.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace pulsecomp::cli {
namespace {

struct WaveformArguments {
    std::string kind;
    std::optional<double> sample_rate;
    double bandwidth = 0;
    double duration = 0;
    std::string shape;
    std::size_t length = 0;
    std::size_t samples_per_chip = 1;
    std::size_t root = 1;
    ReferenceArguments reference; ///< Only its file.
    bool no_verify = false;
    std::vector<double> phases;

    std::string window = "none";
    std::string spectral_window;
    double center = 0;
    bool mismatched = false;
    MismatchedOptions design;

    std::optional<double> pri;
    TableArguments chosen;
    std::string output;
    std::string filter_output;
    std::string plot;
    bool json = false;
    bool force = false;
};

struct WaveformKind {
    std::vector<std::string> needs;
    std::vector<std::string> takes;
    std::function<Filter(const WaveformArguments&)> make;
    /// Whether its response is read between samples; for a file, its samples decide.
    std::optional<bool> smooth;
};

Filter centred_nlfm(const WaveformArguments& a) {
    const double rate = *a.sample_rate;
    lfm(a.bandwidth, a.duration, rate, a.center); // Checks that the band is sampled.
    std::vector<Sample> sweep = a.shape.empty()
                                    ? nlfm(a.bandwidth, a.duration, rate)
                                    : nlfm(a.bandwidth, a.duration, rate, Window::parse(a.shape));
    std::ranges::transform(sweep, lfm(0, a.duration, rate, a.center), sweep.begin(),
                           std::multiplies());
    return sweep;
}

std::map<std::string, WaveformKind> waveform_kinds() {
    using Arguments = const WaveformArguments&;
    const auto code = [](auto make) {
        return WaveformKind{
            {"--length"},
            {"--samples-per-chip"},
            [make](Arguments a) { return Filter(make(a.length, a.samples_per_chip)); },
            false};
    };
    const std::vector<std::string> sweep = {"--bandwidth", "--duration", "--sample-rate"};
    return {
        {"lfm",
         {sweep,
          {"--center"},
          [](Arguments a) { return lfm(a.bandwidth, a.duration, *a.sample_rate, a.center); },
          true}},
        {"nlfm", {sweep, {"--shape", "--center"}, centred_nlfm, true}},
        {"barker", code(barker)},
        {"frank", code(frank)},
        {"p1", code(p1)},
        {"p2", code(p2)},
        {"p3", code(p3)},
        {"p4", code(p4)},
        {"zadoff-chu",
         {{"--length"},
          {"--samples-per-chip", "--root"},
          [](Arguments a) { return zadoff_chu(a.length, a.root, a.samples_per_chip); },
          false}},
        {"m-sequence", code(m_sequence)},
        {"golay", code(golay)},
        {"file",
         {{"--reference"},
          {"--no-verify"},
          [](Arguments a) { return a.reference.load(a.sample_rate, !a.no_verify); },
          std::nullopt}},
    };
}

/// Refuses an option that the kind lacks or would ignore.
void check_kind_options(const CLI::App& command, const WaveformArguments& arguments,
                        const WaveformKind& kind) {
    std::vector<std::string> needs = kind.needs;
    std::vector<std::string> takes = kind.takes;
    if (!arguments.spectral_window.empty()) {
        needs.emplace_back("--bandwidth");
        takes.emplace_back("--center");
    }
    for (const std::string& name : needs) {
        if (command.count(name) == 0) {
            throw CLI::RequiredError(name);
        }
    }
    for (const char* name : {"--bandwidth", "--center", "--duration", "--shape", "--length",
                             "--no-verify", "--samples-per-chip", "--root", "--reference"}) {
        if (std::ranges::count(needs, name) + std::ranges::count(takes, name) == 0) {
            refuse_options(command, {name}, arguments.kind);
        }
    }
    if (arguments.output == "-" && arguments.filter_output == "-") {
        throw CLI::ValidationError("-o and --filter cannot both be standard output");
    }
}

double waveform_sample_rate(const WaveformArguments& arguments) {
    std::optional<double> rate = arguments.sample_rate;
    if (const auto& file = arguments.reference;
        !rate && !file.path.empty() && !file.override_rate) {
        const ReadOptions options{.format = file.format, .verify = false};
        rate = RecordingReader(file.path, options).info().sample_rate;
    }
    if (!rate) {
        throw CLI::RequiredError("--sample-rate");
    }
    return *rate;
}

/// The filter that the options ask for, which also holds the pulses to transmit.
Filter design_filter(const WaveformArguments& arguments, Filter filter, double sample_rate) {
    if (!arguments.phases.empty()) {
        if (filter.period() * filter.bank != 1) {
            throw std::invalid_argument("--phases needs a single pulse, and this has several");
        }
        if (!filter.waveform.empty()) {
            throw std::invalid_argument("--phases needs a plain pulse, and this is a designed "
                                        "filter; give the pulse, and design its filter again");
        }
        std::vector<double> radians = arguments.phases;
        for (double& phase : radians) {
            phase *= std::numbers::pi / 180;
        }
        filter = phase_cycle(transmitted(filter).taps, radians);
    }
    if (arguments.mismatched) {
        return mismatched_filter(filter, arguments.design);
    }
    if (!arguments.spectral_window.empty()) {
        return spectral_weighting(filter, Window::parse(arguments.spectral_window),
                                  arguments.bandwidth, sample_rate, arguments.center);
    }
    return tapered(filter, Window::parse(arguments.window));
}

/// What the report and the picture show.
struct WaveformStudy {
    Filter filter;
    Filter pulses;
    Quality quality;
    double sample_rate;
    double metres_per_sample;
};

void report_waveform(const WaveformStudy& study, bool json, std::FILE* stream) {
    const Quality& quality = study.quality;
    const auto samples = static_cast<double>(study.pulses.length());
    const double metres = quality.resolution * study.metres_per_sample;
    if (json) {
        fmt::print(stream,
                   R"({{"samples": {}, "cycle": {}, "sample_rate": {}, "filter_length": {}, )"
                   R"("lead": {}, "resolution_samples": {}, "resolution_metres": {}, )"
                   R"("peak_sidelobe_db": {}, "integrated_sidelobe_db": {}, "snr_loss_db": {}}})"
                   "\n",
                   study.pulses.length(), study.pulses.period(), study.sample_rate,
                   study.filter.length(), study.filter.lead, quality.resolution, metres,
                   quality.peak_sidelobe_db, quality.integrated_sidelobe_db, quality.snr_loss_db);
        return;
    }
    const auto level = [](double db) {
        return db > floor_db ? fmt::format("{:.1f} dB", db) : "none";
    };
    fmt::print(stream, "Pulse                 {} samples, {:.6g} s\n", study.pulses.length(),
               samples / study.sample_rate);
    if (study.pulses.period() > 1) {
        fmt::print(stream, "Cycle                 {} pulses; the figures are for their sum\n",
                   study.pulses.period());
    }
    fmt::print(stream,
               "Filter                {} taps, lead {}\n"
               "Resolution (-3 dB)    {:.4g} m, {:.2f} samples\n"
               "Peak sidelobe         {}\n"
               "Integrated sidelobes  {}\n"
               "SNR loss              {:.2f} dB\n",
               study.filter.length(), study.filter.lead, metres, quality.resolution,
               level(quality.peak_sidelobe_db), level(quality.integrated_sidelobe_db),
               quality.snr_loss_db);
}

/// The response in dB against range, over `reach` samples on each side. Where it has more points
/// than a picture, each one kept is the highest of its neighbours.
Line response_line(const Response& response, double reach, double metres_per_sample) {
    constexpr std::size_t most_points = 2000;
    const auto index_of = [&](double lag) {
        return static_cast<std::size_t>(std::clamp((lag - response.first_lag) / response.step, 0.0,
                                                   static_cast<double>(response.magnitude.size())));
    };
    const std::size_t end = index_of(reach + response.step);
    const std::size_t group = (end - index_of(-reach)) / most_points + 1;
    Line line;
    for (std::size_t n = index_of(-reach); n < end; n += group) {
        const float* first = &response.magnitude[n];
        const double highest = *std::max_element(first, first + std::min(group, end - n));
        const double middle = static_cast<double>(n) + static_cast<double>(group - 1) / 2;
        line.x.push_back((response.first_lag + middle * response.step) * metres_per_sample);
        line.y.push_back(std::max(20 * std::log10(highest), floor_db));
    }
    return line;
}

Panel waveform_panel(std::string title, std::string x_label, std::string y_label) {
    Panel panel;
    panel.title = std::move(title);
    panel.x_label = std::move(x_label);
    panel.y_label = std::move(y_label);
    return panel;
}

Panel pulse_panel(const WaveformStudy& study) {
    Panel panel = waveform_panel("Pulse", "Sample", "Amplitude");
    panel.lines = {{"I", {}, {}}, {"Q", {}, {}}};
    const std::size_t stride = study.pulses.length() / 4000 + 1;
    for (std::size_t n = 0; n < study.pulses.length(); n += stride) {
        panel.lines[0].x.push_back(static_cast<double>(n));
        panel.lines[0].y.push_back(study.pulses.taps[n].real());
        panel.lines[1].y.push_back(study.pulses.taps[n].imag());
    }
    panel.lines[1].x = panel.lines[0].x;
    return panel;
}

Panel ambiguity_panel(const WaveformStudy& study, std::optional<double> pri) {
    // Out to where the shift amounts to ten turns over the pulse, or the whole cycle.
    constexpr int rows_per_side = 50;
    const auto samples = static_cast<double>(study.pulses.length());
    const double span = samples / study.sample_rate;
    const double seconds =
        span + pri.value_or(span) * static_cast<double>(study.pulses.period() - 1);
    const double widest = std::min(10 / seconds, study.sample_rate / 2);
    Image image;
    for (int row = -rows_per_side; row <= rows_per_side; ++row) {
        const double doppler = widest * row / rows_per_side;
        const Line line = response_line(ambiguity(study.filter, doppler, study.sample_rate, pri),
                                        samples, study.metres_per_sample);
        image.values.insert(image.values.end(), line.y.begin(), line.y.end());
        image.columns = line.x.size();
        image.x = {line.x.front(), line.x.back()};
    }
    image.y = {-widest, widest};
    image.label = "dB";
    image.limits = {-50, 0};
    Panel panel = waveform_panel("Ambiguity function", "Range (m)", "Doppler (Hz)");
    panel.image = std::move(image);
    return panel;
}

Figure waveform_figure(const WaveformArguments& arguments, const WaveformStudy& study) {
    const Quality& quality = study.quality;
    const auto response_panel = [&](const char* title, double reach) {
        Panel panel = waveform_panel(title, "Range (m)", "dB");
        panel.lines = {response_line(quality.response, reach, study.metres_per_sample)};
        panel.y_limits = {std::clamp(quality.peak_sidelobe_db - 40, -120.0, -60.0), 3};
        return panel;
    };
    return {arguments.reference.path.empty() ? arguments.kind : arguments.reference.path,
            {pulse_panel(study), ambiguity_panel(study, arguments.pri),
             response_panel("Response", static_cast<double>(study.filter.length())),
             response_panel("Main lobe", 15 * quality.resolution)},
            2};
}

void run_waveform(const CLI::App& command, const WaveformArguments& arguments) {
    const WaveformKind kind = waveform_kinds().at(arguments.kind);
    check_kind_options(command, arguments, kind);
    Filter reference = kind.make(arguments);
    const double rate = waveform_sample_rate(arguments);

    Overwrite overwrite{arguments.force};
    if (!arguments.reference.path.empty()) {
        overwrite.inputs = recording_files(arguments.reference.path);
    }
    std::optional<PlotFile> plot;
    if (!arguments.plot.empty()) {
        plot.emplace(arguments.plot, overwrite);
    }

    WaveformStudy study{design_filter(arguments, std::move(reference), rate),
                        {},
                        {},
                        rate,
                        arguments.chosen.doppler.wave_speed / 2 / rate};
    study.pulses = transmitted(study.filter);
    if (study.pulses.period() == 1) {
        refuse_options(command, {"--pri"}, "a single pulse; it spaces those of a cycle");
    }
    study.quality = measure(study.filter, kind.smooth);
    if (!arguments.filter_output.empty()) {
        if (!arguments.output.empty()) {
            // Refuses a name that is taken, before the other file is written.
            WriteOptions options;
            options.overwrite = overwrite;
            const RecordingWriter trial(arguments.output, options);
        }
        write_reference(arguments.filter_output, study.filter, rate,
                        "Receive filter for " + arguments.kind, overwrite);
        const auto written = recording_files(arguments.filter_output);
        overwrite.inputs.insert(overwrite.inputs.end(), written.begin(), written.end());
    }
    if (!arguments.output.empty()) {
        write_reference(arguments.output, study.pulses, rate, arguments.kind, overwrite);
    }
    if (plot) {
        plot->draw(waveform_figure(arguments, study));
    }
    const bool piped = arguments.output == "-" || arguments.filter_output == "-";
    report_waveform(study, arguments.json, piped ? stderr : stdout);
}

void add_pulse_options(CLI::App& command, WaveformArguments& a) {
    std::vector<std::string> names;
    for (const auto& entry : waveform_kinds()) {
        names.push_back(entry.first);
    }
    command.add_option("KIND", a.kind, fmt::format("{}", fmt::join(names, ", ")))
        ->required()
        ->check(CLI::IsMember(names).description(""));
    command.add_option("--sample-rate", a.sample_rate, "Needed unless a file states it")
        ->transform(positive(Unit::hertz));
    command.add_option("--bandwidth", a.bandwidth, "Of a sweep, and of --spectral-window")
        ->transform(quantity(Unit::hertz));
    command.add_option("--center", a.center, "The middle of that band; by default 0")
        ->transform(quantity(Unit::hertz));
    command.add_option("--duration", a.duration, "Of a sweep")->transform(positive(Unit::seconds));
    command.add_option("--shape", a.shape, "The spectrum of nlfm; by default taylor:5,40")
        ->type_name("WINDOW");
    command.add_option("--length", a.length, "Chips in a code")->transform(positive(Unit::count));
    command.add_option("--samples-per-chip", a.samples_per_chip, "By default 1")
        ->transform(positive(Unit::count));
    command.add_option("--root", a.root, "Of zadoff-chu; by default 1")
        ->transform(positive(Unit::count));
    a.reference.add_file_to(command, "The pulse or filter, for the kind `file`");
    command.add_flag("--no-verify", a.no_verify, "Ignore its checksum");
    command.add_option("--phases", a.phases, "A phase for each pulse in turn, such as 0,90,180")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("DEGREES");
}

void add_filter_options(CLI::App& command, WaveformArguments& a) {
    auto* window =
        command.add_option("--window", a.window, "Taper the filter in time")->type_name("WINDOW");
    auto* spectral =
        command.add_option("--spectral-window", a.spectral_window, "Taper it over --bandwidth")
            ->type_name("WINDOW")
            ->excludes(window);
    auto* mismatched = command.add_flag("--mismatched", a.mismatched, "Use a least-squares filter")
                           ->excludes(window, spectral);
    command.add_option("--filter-length", a.design.length, "Its taps; by default 4 pulses' worth")
        ->transform(positive(Unit::count))
        ->needs(mismatched);
    command.add_option("--mainlobe", a.design.mainlobe, "Lags in each half of its main lobe")
        ->transform(quantity(Unit::count))
        ->needs(mismatched);
    command.add_option("--regularization", a.design.regularization, "Its weight on noise; 1e-3")
        ->needs(mismatched);
}

} // namespace

void add_waveform(CLI::App& app) {
    const auto a = std::make_shared<WaveformArguments>();
    CLI::App* command =
        app.add_subcommand("waveform", "Make a pulse and its filter, and rate them");
    add_pulse_options(*command, *a);
    add_filter_options(*command, *a);
    command->add_option("-o,--output", a->output, "Write the pulse to transmit")->type_name("FILE");
    command->add_option("--filter", a->filter_output, "Write the filter, for --reference")
        ->type_name("FILE");
    command->add_option("--plot", a->plot, "Draw the response and the ambiguity function")
        ->type_name("PNG");
    command->add_option("--pri", a->pri, "A cycle's pulse interval, for the ambiguity function")
        ->transform(positive(Unit::seconds))
        ->needs("--plot");
    a->chosen.add_to(*command, in_waveform);
    command->add_flag("--json", a->json, "Report as JSON");
    add_force(*command, a->force);
    command->callback([command, a] { run_waveform(*command, *a); });
}

} // namespace pulsecomp::cli
