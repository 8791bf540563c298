#pragma once

namespace pulsecomp::cli {

/// From now on Ctrl-C, SIGTERM and SIGHUP do not end the program, but make the descriptor that this
/// returns readable. One that comes a second or more after the first ends the program as usual.
int catch_interrupts();

} // namespace pulsecomp::cli
