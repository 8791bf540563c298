#include <pulsecomp/option_table.h>

namespace pulsecomp {
namespace {

/// For a member that takes the value as it comes.
template <class Value, class Member>
OptionRow::Storage stored_as(OptionKind kind, Member& member) {
    return {kind, [&member](const OptionValue& value) { member = std::get<Value>(value); }};
}

template <class Member>
OptionRow::Storage stored_name(Member& member, Member (*parse)(std::string_view)) {
    return {OptionKind::name, [&member, parse](const OptionValue& value) {
                member = parse(std::get<std::string>(value));
            }};
}

OptionRow::Storage stored_window(Window& member) {
    return {OptionKind::window, [&member](const OptionValue& value) {
                const auto* const name = std::get_if<std::string>(&value);
                member = name != nullptr
                             ? Window::parse(*name)
                             : Window{Window::Kind::custom, std::get<std::vector<double>>(value)};
            }};
}

/// The command's flag gives `member` the opposite of its default.
OptionRow::Storage stored_flag(bool& member) {
    return {OptionKind::flag, stored_as<bool>(OptionKind::flag, member).set, !member};
}

template <class Pair>
OptionRow::Storage stored_pair(OptionKind kind, std::optional<Pair>& member) {
    return {kind, [&member](const OptionValue& value) {
                const auto [first, second] = std::get<CountPair>(value);
                member = Pair{first, second};
            }};
}

} // namespace

std::vector<OptionRow> option_table(Options& options, DopplerOptions& doppler) {
    using Group = OptionGroup;
    using enum OptionKind;
    using std::size_t;
    constexpr unsigned in_jobs = in_compress | in_detect;
    constexpr unsigned in_engines = in_jobs | in_bench;

    // clang-format off
    return {
        {"window", Group::compression, stored_window(options.window),
         {in_engines, "--window",
          "none (default), hamming, hann, blackman, kaiser:6, taylor:4,35 or chebyshev:60"}},
        {"normalize", Group::compression, stored_name(options.normalize, parse_normalize),
         {in_engines, "--normalize", "peak (default), noise or none", "HOW"}},
        {"input_format", Group::compression, stored_name(options.input_format, parse_input_format),
         {in_bench, "--format", "cf32 (default), ci16, ci8, cu8, rf32 or ri16", "TYPE"}},
        {"output", Group::compression, stored_name(options.output, parse_output),
         {in_compress | in_bench, "--output", "Values: complex (default), magnitude, power or db",
          "FORM"}},
        {"gate", Group::compression, stored_pair(gate, options.gate),
         {in_jobs, "--gate", "Only these bins of each pulse or of the stream, without STOP"}},
        {"presum", Group::compression, stored_as<size_t>(positive_count, options.presum),
         {in_compress | in_bench, "--presum", "Sum this many pulses coherently"}},
        {"calibration", Group::compression,
         stored_as<std::vector<ChannelResponse>>(calibration, options.calibration),
         {in_jobs, "--calibration", "From pulsecomp calibrate or gr-plasma"}},
        {"device", Group::device, stored_name(options.device, Device::parse),
         {in_engines, "--device", "auto (default), cpu, cuda or cuda:N"}},
        {"method", Group::compression, stored_name(options.method, parse_method),
         {in_engines, "--method", "On a GPU: auto (default) or cufft"}},
        {"threads", Group::device, stored_as<size_t>(count, options.threads),
         {in_engines, "--threads", "CPU threads; by default one for each core"}},
        {"resident", Group::compression, stored_flag(options.resident),
         {in_bench, "--resident", "Keep a kernel waiting on the GPU"}},
        // bench lacks this flag, since a time that the CPU made up for a failed GPU means nothing.
        {"on_fault", Group::device, stored_name(options.on_fault, parse_on_fault),
         {in_jobs, "--on-fault",
          "When the GPU fails: cpu (default) carries on there, stop ends with an error", "ACTION"}},
        {"deadline", Group::device, stored_as<double>(seconds, options.deadline),
         {in_jobs, "--deadline", "An unfinished GPU batch is a fault after this long; 1 s by default"}},
        {"max_latency", Group::stream, stored_as<double>(seconds, options.max_latency),
         {in_bench, "--max-latency", "The block's max_latency"}},
        {"channels", Group::channels, stored_as<size_t>(positive_count, options.channels),
         {in_bench, "--channels", "Phase-coherent channels"}},

        {"doppler_window", Group::maps, stored_window(doppler.doppler_window),
         {in_detect, "--doppler-window", "As --window, but across the pulses; hann by default"}},
        {"mti", Group::maps, stored_name(doppler.mti, parse_mti),
         {in_detect, "--mti", "Cancel still clutter: none (default), two_pulse or three_pulse"}},
        {"overlap", Group::maps, stored_as<size_t>(count, doppler.overlap),
         {in_detect, "--overlap", "Pulses that intervals share"}},
        {"sum_channels", Group::maps, stored_flag(doppler.sum_channels),
         {in_detect, "--separate-channels",
          "Search each channel by itself, not the sum of their powers"}},
        {"detect", Group::maps, stored_flag(doppler.detect)},
        {"guard", Group::detection, stored_pair(cells, doppler.guard),
         {in_detect, "--guard",
          "Guard cells on each side; by default 2 cells and 2 resolution cells"}},
        {"train", Group::detection, stored_pair(cells, doppler.train),
         {in_detect, "--train",
          "Training cells on each side; by default 4 cells and 8 resolution cells"}},
        {"pfa", Group::detection, stored_as<double>(number, doppler.cfar.pfa),
         {in_detect, "--pfa", "False-alarm probability for each cell; 1e-6 by default"}},
        {"cfar", Group::detection, stored_name(doppler.cfar.method, parse_cfar_method),
         {in_detect, "--cfar", "The noise estimate: ca (default), go, so or os"}},
        {"rank", Group::detection, stored_as<double>(number, doppler.cfar.rank),
         {in_detect, "--rank",
          "For os: its rank as a share of the training cells; 0.75 by default"}},
        {"group", Group::detection, stored_flag(doppler.cfar.group),
         {in_detect, "--no-group",
          "Report every cell over the threshold, not one detection for each peak"}},
        {"max_detections", Group::detection,
         stored_as<size_t>(positive_count, doppler.max_detections),
         {in_detect, "--max-detections", "For each map; 1024 by default. The strongest are kept"}},
        {"t0", Group::maps, stored_as<double>(seconds, doppler.t0),
         {in_jobs, "--start-delay", "For ranges: from transmission to the first sample of a pulse"}},
        {"carrier", Group::maps, stored_as<double>(hertz, doppler.carrier),
         {in_detect, "--carrier", "For velocities; by default the recording's frequency"}},
        {"wave_speed", Group::maps, stored_as<double>(speed, doppler.wave_speed),
         {in_jobs | in_waveform, "--wave-speed", "For ranges; by default the speed of light"}},
    };
    // clang-format on
}

} // namespace pulsecomp
