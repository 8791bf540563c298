#include "interrupt.h"

#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>

namespace pulsecomp::cli {
namespace {

using InterruptClock = std::chrono::steady_clock;

std::atomic<int> interrupt_descriptor = -1;
std::atomic<InterruptClock::time_point> first_interrupt;

void on_interrupt(int number) {
    const int interrupted_errno = errno;
    const auto now = InterruptClock::now();
    if (InterruptClock::time_point first; first_interrupt.compare_exchange_strong(first, now)) {
        // Whatever read the messages may have died too, and that must not cost the output.
        std::signal(SIGPIPE, SIG_IGN);
        ::eventfd_write(interrupt_descriptor, 1);
    } else if (now - first >= std::chrono::seconds(1)) {
        // One that comes sooner is an echo: `timeout` signals both its child and their group.
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
    errno = interrupted_errno;
}

} // namespace

int catch_interrupts() {
    interrupt_descriptor = ::eventfd(0, EFD_CLOEXEC);
    if (interrupt_descriptor < 0) {
        throw std::system_error(errno, std::generic_category(), "cannot watch for Ctrl-C");
    }
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        // nohup, and a shell that starts a background job, mean theirs to stay ignored.
        if (std::signal(number, on_interrupt) == SIG_IGN) {
            std::signal(number, SIG_IGN);
        }
    }
    return interrupt_descriptor;
}

} // namespace pulsecomp::cli
