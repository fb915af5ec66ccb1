#pragma once

#include <functional>
#include <istream>
#include <map>
#include <string>

#include <redlock/redlock.hpp>

namespace redlock::puppet {

/// The `field=value` words of an order.
class Fields {
public:
    explicit Fields(std::istream& words) {
        for (std::string word; words >> word;) {
            const auto equals = word.find('=');
            values_[word.substr(0, equals)] = word.substr(equals + 1);
        }
    }

    const std::string& text(const std::string& field) const { return values_.at(field); }
    std::size_t number(const std::string& field, std::size_t otherwise = 0) const {
        return values_.count(field) == 0 ? otherwise : std::stoul(text(field));
    }

private:
    std::map<std::string, std::string> values_;
};

/// Each order returns its answer, or throws.
using Orders = std::map<std::string, std::function<std::string(const Fields&)>>;

/// Taking, inspecting and releasing locks, with the API of release 1.1 alone.
Orders lock_orders();
/// Clocks, forks and signals. The puppet of release 1.1 lacks these.
Orders host_orders();

/// A new client of the servers on the command line.
Client connect();

}  // namespace redlock::puppet
