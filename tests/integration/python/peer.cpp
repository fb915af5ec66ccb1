// usage: peer URL NAME LEDGER TURNS [KIND]
// As peer.c, for a mutex or another kind of lock.

#include <fstream>
#include <iostream>
#include <mutex>

#include <redlock/redlock.hpp>

int main(int count, char** words) {
    if (count < 5) return 1;
    const redlock::Client client{words[1]};
    const std::string name = words[2];
    const std::string kind = count > 5 ? words[5] : "mutex";
    std::ofstream ledger{words[3], std::ios::app};
    const auto work = [&](const auto& lease) {
        ledger << "in c++ " << lease.token() << std::endl;
        std::cin.get();
        ledger << "out c++" << std::endl;
    };
    for (int turns = std::stoi(words[4]); turns > 0; --turns) {
        if (kind == "recursive") {
            auto mutex = client.recursive_mutex(name);
            const std::lock_guard held{mutex};
            work(mutex.lease());
        } else if (kind == "reader") {
            redlock::with_lock(client.shared_mutex(name).readers(), work);
        } else if (kind == "semaphore") {
            redlock::with_lock(client.semaphore(name, 3), work);
        } else {
            redlock::with_lock(client.mutex(name), work);
        }
    }
}
