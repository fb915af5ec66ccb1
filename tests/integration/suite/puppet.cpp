#include "integration/suite/puppet.hpp"

#include <sstream>
#include <stdexcept>

namespace redlock::test {
namespace {

std::vector<std::string> command_line(const Deployment& servers) {
    auto arguments = servers.urls();
    arguments.insert(arguments.begin(), REDLOCK_PUPPET);
    return arguments;
}

}  // namespace

Puppet::Puppet(const Deployment& servers) : Process{command_line(servers), {{}, true}} {}

long long Puppet::ask(const std::string& order) {
    write(order + "\n");
    return answer();
}

long long Puppet::answer() {
    const auto line = read_line().value_or("nothing");
    if (line.rfind("= ", 0) == 0) return std::stoll(line.substr(2));
    close_input();
    throw std::runtime_error{"the puppet said: " + line + "\n" + read_all()};
}

std::string Puppet::take(Kind kind, const std::string& name, const LockOptions& options,
                         std::chrono::milliseconds wait) {
    std::ostringstream order;
    order << "take " << static_cast<int>(kind) << ' ' << name << ' ' << options.lease.count() << ' '
          << options.fair << ' ' << wait.count();
    return order.str();
}

}  // namespace redlock::test
