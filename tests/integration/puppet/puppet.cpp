#include "integration/puppet/puppet.hpp"

#include <csignal>
#include <sstream>
#include <stdexcept>

#include <gtest/gtest.h>

namespace redlock::test {
namespace {

std::vector<std::string> command_line(Release release, Form form, std::vector<std::string> urls) {
    urls.insert(urls.begin(), {REDLOCK_PUPPET_STEM + to_string(release), to_string(form)});
    return urls;
}

}  // namespace

std::string to_string(Release release) { return release == Release::today ? "today" : "1_1"; }

std::string to_string(Form form) { return form == Form::plain ? "plain" : "quorum"; }

std::uint64_t PuppetRequest::outcome() const {
    return std::stoull(puppet_->order("outcome" + field_));
}

bool PuppetRequest::is_waiting() const { return puppet_->order("is_waiting" + field_) == "yes"; }

void PuppetRequest::release() const { puppet_->order("release" + field_); }

Puppet::Puppet(Release release, Form form, const std::vector<std::string>& urls)
    : Process{command_line(release, form, urls)} {}

Puppet::Puppet(const Deployment& servers)
    : Process{command_line(Release::today,
                           servers.topology() == Topology::quorum ? Form::quorum : Form::plain,
                           servers.urls()),
              {{}, true}} {}

Puppet::~Puppet() {
    close_input();
    int status = 0;
    EXPECT_NO_THROW(status = wait());
    EXPECT_TRUE(status == 0 || status == 128 + SIGKILL) << "a puppet ended with " << status;
}

std::string Puppet::order(const std::string& line) {
    write(line + "\n");
    try {
        return answer();
    } catch (const std::runtime_error& error) {
        throw std::runtime_error{line + ": " + error.what()};
    }
}

std::string Puppet::answer() {
    const auto line = read_line(3 * patience).value_or("no answer");
    if (line.rfind("= ", 0) == 0) return line.substr(2);
    if (line.rfind("! ", 0) == 0) throw std::runtime_error{line};
    // The rest may be a sanitizer's report.
    close_input();
    throw std::runtime_error{line + "\n" + read_all()};
}

PuppetRequest Puppet::ask(const std::string& lock, std::chrono::milliseconds wait) {
    return {*this, order("ask " + lock + " wait=" + std::to_string(wait.count()))};
}

PuppetRequest Puppet::take(const std::string& lock) {
    auto request = ask(lock);
    if (request.outcome() == 0) throw std::runtime_error{lock + " stayed busy"};
    return request;
}

bool Puppet::try_take(const std::string& lock) { return ask(lock, {}).outcome() != 0; }

std::string hold_order(Kind kind, const std::string& name, const LockOptions& options,
                       std::chrono::milliseconds wait) {
    std::ostringstream order;
    order << "hold kind=" << static_cast<int>(kind) << " name=" << name
          << " lease=" << options.lease.count() << " fair=" << options.fair
          << " wait=" << wait.count();
    return order.str();
}

}  // namespace redlock::test
