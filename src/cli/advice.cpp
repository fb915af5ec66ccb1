#include "advice.hpp"

#include <array>
#include <utility>

namespace redlock::cli {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 12> terms{{
    {"Client::quorum", "a --url for each server of a quorum"},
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

std::string_view translated(std::string_view word) {
    for (const auto& [in_code, typed] : terms) {
        if (word == in_code) return typed;
    }
    return word;
}

}  // namespace

std::string in_command_terms(std::string_view message) {
    std::string result;
    bool quoted = false;
    while (!message.empty()) {
        std::string_view word = message.substr(0, message.find_first_of(" ,;\""));
        if (word.size() > 1 && word.back() == '.') word.remove_suffix(1);
        if (word.empty()) word = message.substr(0, 1);
        if (word == "\"") quoted = !quoted;
        result += quoted ? word : translated(word);
        message.remove_prefix(word.size());
    }
    return result;
}

}  // namespace redlock::cli
