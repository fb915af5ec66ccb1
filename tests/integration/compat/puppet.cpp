#include "puppet.hpp"

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include <gtest/gtest.h>

namespace redlock::test {
namespace {

std::vector<std::string> command_line(Release release, Form form, std::vector<std::string> urls) {
    auto program = std::filesystem::read_symlink("/proc/self/exe");
    program.replace_filename("compat_puppet_" + to_string(release));
    urls.insert(urls.begin(), {program.string(), to_string(form)});
    return urls;
}

}  // namespace

std::string to_string(Release release) { return release == Release::today ? "today" : "1_1"; }

std::string to_string(Form form) { return form == Form::plain ? "plain" : "quorum"; }

std::uint64_t Request::outcome() const { return std::stoull(puppet_->order("outcome" + field_)); }

bool Request::is_waiting() const { return puppet_->order("is_waiting" + field_) == "yes"; }

void Request::release() const { puppet_->order("release" + field_); }

Puppet::Puppet(Release release, Form form, const std::vector<std::string>& urls)
    : Process{command_line(release, form, urls)} {}

Puppet::~Puppet() {
    close_input();
    int status = 0;
    EXPECT_NO_THROW(status = wait());
    EXPECT_TRUE(status == 0 || status == 128 + SIGKILL) << "a puppet ended with " << status;
}

std::string Puppet::order(const std::string& line) {
    write(line + "\n");
    const auto answer = read_line(3 * patience).value_or("no answer");
    if (answer.rfind("= ", 0) != 0) throw std::runtime_error{line + ": " + answer};
    return answer.substr(2);
}

Request Puppet::ask(const std::string& lock, std::chrono::milliseconds wait) {
    return {*this, order("ask " + lock + " wait=" + std::to_string(wait.count()))};
}

Request Puppet::take(const std::string& lock) {
    auto request = ask(lock);
    if (request.outcome() == 0) throw std::runtime_error{lock + " stayed busy"};
    return request;
}

bool Puppet::try_take(const std::string& lock) { return ask(lock, {}).outcome() != 0; }

}  // namespace redlock::test
