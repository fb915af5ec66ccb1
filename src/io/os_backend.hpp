#pragma once

#include <cerrno>
#include <ctime>

#include "io/os.hpp"

// What differs between systems. A back end is one file that defines all of this, and the members of
// `Signal` other than `wait`. A function that has the name of one in `Os` has the same contract.

namespace redlock::detail {

template <class Result>
Result or_errno(Result result) {
    return result < 0 ? -errno : result;
}

namespace backend {

/// Monotonic, and counting the time that the machine was suspended.
extern const clockid_t boot_clock;
/// The TCP option for the seconds of silence before the first keepalive probe.
extern const int keepalive_idle_option;

/// A stream socket that is non-blocking and close-on-exec.
int open_socket(int family) noexcept;
int poll(pollfd* descriptors, std::size_t count, Duration timeout) noexcept;

int open_bell(Os::Bell& bell) noexcept;
int ring(Os::Bell bell) noexcept;
int silence(Os::Bell bell) noexcept;

void name_this_thread(const char* name) noexcept;

}  // namespace backend
}  // namespace redlock::detail
