// Preloaded into a server to move its wall clock. libfaketime would do, but it hangs Debian's
// redis-server at start-up. The offset in seconds is the target of the symbolic link
// $REDLOCK_TEST_CLOCK, which takes one system call to read and one to replace.

#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>

namespace {

timespec stepped_now() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    const int callers_error = errno;
    const char* link = std::getenv("REDLOCK_TEST_CLOCK");
    std::array<char, 32> offset{};
    if (link != nullptr && ::readlink(link, offset.data(), offset.size() - 1) > 0) {
        now.tv_sec += std::strtol(offset.data(), nullptr, 10);
    }
    errno = callers_error;
    return now;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int gettimeofday(timeval* result, void* /*zone*/) {
    const auto now = stepped_now();
    *result = {now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

extern "C" time_t time(time_t* result) {
    const auto seconds = stepped_now().tv_sec;
    if (result != nullptr) *result = seconds;
    return seconds;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
