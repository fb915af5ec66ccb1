// The program behind `Puppet`. It is built twice: on release 1.1, and on today's code.
//
// usage: puppet_RELEASE plain URL | quorum URL...
//
// Each line of input is an order, such as `ask kind=mutex name=a wait=100`, and gets one line in
// answer. No client is made until an order needs one.

#include <iostream>
#include <sstream>
#include <vector>

#include "orders.hpp"

namespace redlock::puppet {
namespace {

bool is_quorum = false;
std::vector<std::string> urls;

void obey(const Orders& orders) {
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words{line};
        std::string order;
        words >> order;
        try {
            const auto answer = orders.at(order)(Fields{words});
            std::cout << "= " << answer << std::endl;
        } catch (const std::exception& error) {
            std::cout << "! " << error.what() << std::endl;
        }
    }
}

}  // namespace

Client connect() {
    ClientOptions options;
    // A login means the least ACL, whose warning would be printed among the answers.
    if (urls.front().find('@') != std::string::npos) options.observer = [](const Event&) {};
#ifndef REDLOCK_PUPPET_1_1
    options.label = "puppet";
#endif
    options.restart_guard = {};
    options.connect_timeout = options.command_timeout = std::chrono::seconds{10};
    return is_quorum ? Client::quorum(urls, options) : Client{urls.front(), options};
}

}  // namespace redlock::puppet

int main(int argc, char** argv) {
    using namespace redlock::puppet;
    if (argc < 3) return 2;
    is_quorum = argv[1] == std::string{"quorum"};
    urls.assign(argv + 2, argv + argc);
    Orders orders = lock_orders();
#ifndef REDLOCK_PUPPET_1_1
    orders.merge(host_orders());
#endif
    obey(orders);
}
