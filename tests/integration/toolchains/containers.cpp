// Takes a lock, and reads containers that the library has filled. With ONLY, it makes only the call
// of that number, and with 0 none.

#include <future>

#include <redlock/redlock.hpp>

#ifndef ONLY
#define ONLY (-1)
#endif

int main(int, char** argv) {  // NOLINT(bugprone-exception-escape)
    const redlock::Client client{argv[1]};
    const redlock::Lease lease = client.mutex("a").acquire();
    bool right = lease.held();
#if ONLY == 1 || ONLY < 0
    right = right && client.inspect("a").holders.size() == 1;
#endif
#if ONLY == 2 || ONLY < 0
    right = right && client.list().size() == 1;
#endif
#if ONLY == 3 || ONLY < 0
    right = right && !client.diagnose().at(0).check.empty();
#endif
#if ONLY == 4 || ONLY < 0
    std::promise<std::size_t> holders;
    auto seen = holders.get_future();
    const auto watch = client.watch(
        "a", [&](const redlock::LockInfo& info) { holders.set_value(info.holders.size()); });
    right = right && seen.get() == 1;
#endif
    return right ? 0 : 1;
}
