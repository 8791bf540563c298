#pragma once

#include "io/layout.h"
#include "io/sigmf_json.h"

/// The fields of the `pulsecomp` extension in which `recording_sink` keeps a flowgraph's tags.
namespace pulsecomp::io {

/// Fills in the layout's captures and runs, if the metadata has those fields. Only the first
/// `captures` have begun by the end of the data.
void read_sigmf_events(const Json& root, std::size_t captures, std::optional<double> sample_rate,
                       Layout& layout);

} // namespace pulsecomp::io
