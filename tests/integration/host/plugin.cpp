#include <mutex>

#include <redlock/client.hpp>

/// Returns whether the calling thread had the lock. The client is gone by then.
extern "C" bool plugin_lock_once(const char* url) {
    redlock::Mutex mutex = redlock::Client{url}.mutex("plugin");
    const std::lock_guard lock{mutex};
    return mutex.lease().held();
}
