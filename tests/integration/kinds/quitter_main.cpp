// Takes a lock, and at a line of input unlocks it without waiting and ends at once.
//
// usage: kinds_quitter URL exit|leak

#include <cstdlib>
#include <iostream>
#include <string>

#include <redlock/redlock.hpp>

namespace {

// Never destroyed, but still reachable, so that a leak checker has no complaint.
redlock::Client* volatile client = nullptr;

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    redlock::ClientOptions patient;
    patient.connect_timeout = patient.command_timeout = std::chrono::seconds{10};
    client = new redlock::Client{argv[1], patient};
    redlock::LockOptions options;
    options.wait_for_release = false;
    auto mutex = client->mutex("a", options);
    // After this the client calls the release script by its digest.
    mutex.acquire().release();

    mutex.lock();
    std::cout << "held" << std::endl;
    std::cin.get();
    mutex.unlock();
    if (std::string{argv[2]} == "exit") std::exit(0);
}
