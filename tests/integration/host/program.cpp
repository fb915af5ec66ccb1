// A host of the library, for what can be tested only in a process of its own.
//
//   host_program start URL                            makes a client, and prints any error
//   host_program unload URL PLUGIN                    locks in a plugin, and unloads it
//   host_program static|leaked URL [openssl-first]    takes a lock, and exits when input ends

#include <dlfcn.h>
#if REDLOCK_TEST_TLS
#include <openssl/ssl.h>
#endif

#include <cstdio>
#include <string_view>
#include <thread>

#include <redlock/redlock.hpp>

namespace {

using namespace std::chrono_literals;

/// Made before all else, so it gives the client's threads time after every other clean-up.
struct SlowExit {
    ~SlowExit() { std::this_thread::sleep_for(pause); }
    std::chrono::milliseconds pause{0};
};

// A lease keeps its client alive. The slow exits come before and after the static one ends.
SlowExit last_step;
redlock::Lease static_lease;
SlowExit earlier_step;
redlock::Lease* volatile leaked_lease = nullptr;

int start(const char* url) {
    try {
        const redlock::Client client{url};
        return client.mutex("start").try_acquire().held() ? 0 : 1;
    } catch (const redlock::Error& error) {
        std::puts(error.what());
        return error.errc() == redlock::Errc::misconfigured ? 3 : 1;
    }
}

int unload(const char* url, const char* path) {
    bool worked = false;
    std::thread{[&] {
        void* const plugin = dlopen(path, RTLD_NOW);
        if (plugin == nullptr) return static_cast<void>(std::puts(dlerror()));
        const auto lock =
            reinterpret_cast<bool (*)(const char*)>(dlsym(plugin, "plugin_lock_once"));
        worked = lock(url) && dlclose(plugin) == 0;
    }}.join();
    return worked ? 0 : 1;
}

int exit_holding(const char* url, bool leaked, [[maybe_unused]] bool openssl_first) {
#if REDLOCK_TEST_TLS
    if (openssl_first) OPENSSL_init_ssl(0, nullptr);
#endif
    redlock::Lease lease = redlock::Client{url}.mutex("exit").acquire();
    *(leaked ? leaked_lease = new redlock::Lease : &static_lease) = std::move(lease);
    std::puts("holding");
    std::fflush(stdout);
    std::getchar();
    earlier_step.pause = last_step.pause = 60ms;
    return 0;
}

}  // namespace

int main(int count, char** words) {
    if (count < 3) return 2;
    const std::string_view mode = words[1];
    if (mode == "start") return start(words[2]);
    if (mode == "unload") return unload(words[2], words[3]);
    return exit_holding(words[2], mode == "leaked", count > 3);
}
