#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <redlock/redlock.hpp>
#if __cplusplus >= 202002L
#include <redlock/cxx20.hpp>
#endif

// Succeeds if a lock on REDLOCK_URL excludes, and the library's exception can be caught here.
int serve() {
    const char* url = std::getenv("REDLOCK_URL");
    if (url == nullptr) return 1;
    auto mutex = redlock::Client{url}.mutex("package");
    const std::lock_guard guard{mutex};

    if (const auto lease = redlock::Client{url}.mutex("package").try_acquire()) return 2;
#if __cplusplus >= 202002L
    if (redlock::stop_on_loss(mutex.lease()).stop_requested()) return 3;
#endif
    try {
        mutex.lock();
    } catch (const redlock::Error& error) {
        std::printf("locked from C++ %ld\n", __cplusplus);
        return error.code() == redlock::Errc::deadlock ? 0 : 4;
    }
    return 5;
}
