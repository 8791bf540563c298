#pragma once

#include "io/mat_file.h"

namespace pulsecomp::io {

/// One axis of a MATLAB array. One that the array lacks has no index.
struct MatAxis {
    std::optional<std::size_t> index;
    std::size_t length = 1;
};

struct MatAxes {
    MatAxis samples;
    MatAxis pulses;
    MatAxis across;     ///< The channels, or I and Q.
    bool pairs = false; ///< Whether `across` is I and Q.
};

/// The variable's values as `[pulses][samples][across][real, imaginary]`, a block at a time.
std::unique_ptr<Source> open_mat_source(std::unique_ptr<MatFile> file, const MatVariable& variable,
                                        const MatAxes& axes);

} // namespace pulsecomp::io
