#include <cstdio>

#include <redlock/version.hpp>

#if REDLOCK_VERSION_NUMBER < 10100
#error "The number must work in an #if."
#endif

// Prints the version four times, once from each way of learning it.
int main() {
    std::puts(redlock::version());
    std::puts(REDLOCK_VERSION_STRING);
    std::printf("%d.%d.%d\n", REDLOCK_VERSION_MAJOR, REDLOCK_VERSION_MINOR, REDLOCK_VERSION_PATCH);
    std::printf("%d.%d.%d\n", REDLOCK_VERSION_NUMBER / 10000, REDLOCK_VERSION_NUMBER / 100 % 100,
                REDLOCK_VERSION_NUMBER % 100);
}
