#include "advice.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "text.hpp"

namespace redlock::cli {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 15> terms{{
    {"Client::quorum", "a --url for each server of a quorum"},
    {"ClientOptions::allow_eviction", "--allow-eviction"},
    {"ClientOptions::grace", "--grace"},
    {"allow_eviction", "--allow-eviction"},
    {"command_timeout", "--timeout"},
    {"connect_timeout", "--timeout"},
    {"key_prefix", "--prefix"},
    {"min_replicas", "--min-replicas"},
    {"resizable", "--resizable"},
    {"restart_guard", "--restart-guard"},
    {"sentinel_credentials", "the URL's ?sentinel_user= and sentinel_password="},
    {"tls.ca_file", "the URL's ca_file="},
    {"tls.cert_file", "the URL's cert_file="},
    {"tls.key_file", "the URL's key_file="},
    {"tls.server_name", "the URL's server_name="},
}};

/// `grace` is also a plain word, as in "during its grace". It names the option where it opens a
/// message, or follows one of these.
constexpr std::array<std::string_view, 5> setting_verbs{"set", "raise", "lower", "lengthen",
                                                        "shorten"};

std::string_view translated(std::string_view word, std::string_view previous) {
    if (word == "grace" &&
        (previous.empty() ||
         std::count(setting_verbs.begin(), setting_verbs.end(), lower(previous)) > 0)) {
        return "--grace";
    }
    for (const auto& [in_code, typed] : terms) {
        if (word == in_code) return typed;
    }
    return word;
}

}  // namespace

std::string in_command_terms(std::string_view message) {
    std::string result;
    bool quoted = false;
    std::string_view previous;
    while (!message.empty()) {
        std::string_view word = message.substr(0, message.find_first_of(" ,;\""));
        if (word.size() > 1 && word.back() == '.') word.remove_suffix(1);
        if (word.empty()) word = message.substr(0, 1);
        if (word == "\"") quoted = !quoted;
        result += quoted ? word : translated(word, previous);
        if (word != " ") previous = word;
        message.remove_prefix(word.size());
    }
    return result;
}

}  // namespace redlock::cli
