#pragma once

#include <pulsecomp/sample.h>
#include <pulsecomp/window.h>

#include <complex>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pulsecomp {

enum class Normalize {
    peak,  ///< A unit echo peaks at 1.
    noise, ///< White noise keeps its power.
    none,
};

/// How a GPU computes. The CPU has one method.
enum class Method {
    automatic,
    cufft, ///< cuFFT in place of our own kernels.
};

enum class OnFault {
    cpu,  ///< Redo the unfinished work on the CPU and carry on.
    stop, ///< End with an error.
};

struct Device {
    enum class Kind { automatic, cpu, cuda };

    Kind kind = Kind::automatic;
    int index = 0;

    /// Reads "auto", "cpu", "cuda" or "cuda:N".
    static Device parse(std::string_view text);
    std::string name() const;
};

/// The output bins `start <= k < stop` of each pulse.
struct Gate {
    std::size_t start = 0;
    std::size_t stop = 0;
};

/// What one receive channel adds to the signal. Compression removes it.
struct ChannelResponse {
    double delay = 0; ///< In samples; may be fractional or negative.
    std::complex<double> gain = 1;
};

/// Each member has a row in option_table(), which gives it to Python and the command line.
struct Options {
    Window window;
    Normalize normalize = Normalize::peak;
    InputFormat input_format = InputFormat::cf32;
    Output output = Output::complex;
    std::optional<Gate> gate;
    /// Consecutive pulses that are summed coherently into one output pulse.
    std::size_t presum = 1;
    /// Empty, one entry for all channels, or one for each.
    std::vector<ChannelResponse> calibration;

    Device device;
    Method method = Method::automatic;
    /// CPU threads; 0 takes one for each core that the process may use, or in a compression block
    /// as many of those as its source can feed.
    std::size_t threads = 0;
    /// Keeps a kernel on the GPU that waits for the next pulse, for the lowest latency. A
    /// Compressor refuses it with presum, Method::cufft or memory that is on the GPU.
    bool resident = false;
    OnFault on_fault = OnFault::cpu;
    /// Seconds after which an unfinished GPU batch counts as a fault.
    double deadline = 1.0;

    /// The seconds that a slow source's samples may wait for a block's batch to fill. An array or
    /// a PDU never waits.
    double max_latency = 0.01;
    /// Phase-coherent channels, each with its own ports in a block. A Compressor takes them from
    /// each Shape, and refuses one that differs from this unless this is 1.
    std::size_t channels = 1;

    /// Throws std::invalid_argument, naming the option, if one is out of range.
    void validate() const;
};

// Each reads an option as Python and the command line spell it. An error lists the choices.
Normalize parse_normalize(std::string_view text);
InputFormat parse_input_format(std::string_view text);
Output parse_output(std::string_view text);
Method parse_method(std::string_view text);
OnFault parse_on_fault(std::string_view text);

} // namespace pulsecomp
