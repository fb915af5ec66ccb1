#include "client/url_text.hpp"

#include <algorithm>

#include <redlock/error.hpp>

#include "text/hex.hpp"

namespace redlock::detail::url {

void refuse_url(const std::string& why) {
    throw Error{Errc::invalid_argument, "cannot use the Redis URL: " + why};
}

std::string decode(std::string_view text) {
    std::string result;
    while (contains(text, "%")) {
        result += take_until(text, '%');
        const std::optional<std::string> byte = from_hex(text.substr(0, 2));
        if (!byte || byte->empty()) {
            refuse_url("a % must be followed by two hex digits; write a plain one as %25");
        }
        result += *byte;
        text.remove_prefix(2);
    }
    return result.append(text);
}

Endpoint read_endpoint(std::string_view text, std::int64_t default_port) {
    std::string_view host = text.substr(0, text.find(':'));
    std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-._";
    if (starts_with(text, "[")) {
        if (!contains(text, "]")) refuse_url("an IPv6 address lacks its closing ]");
        host = text.substr(1, text.find(']') - 1);
        letters = "abcdefghijklmnopqrstuvwxyz0123456789-._:%";
        text.remove_prefix(2);
    } else if (std::count(text.begin(), text.end(), ':') > 1) {
        refuse_url("write an IPv6 address in brackets, as [::1]:6379, and a scheme as redis://");
    }
    text.remove_prefix(host.size());
    if (host.empty()) refuse_url("it has no host");
    const std::string name = lower(contains(letters, "%") ? decode(host) : std::string{host});
    if (name.size() > 255 || name.find_first_not_of(letters) != std::string::npos) {
        refuse_url("its host is not a host name or an address");
    }
    const auto port = text.empty()             ? default_port
                      : starts_with(text, ":") ? to_integer(text.substr(1))
                                               : std::nullopt;
    const auto endpoint = tcp_endpoint(name, port);
    if (!endpoint) {
        refuse_url(
            "its port must be a number from 1 to 65535; in a password, write / ? and # as %2F, "
            "%3F and %23");
    }
    return *endpoint;
}

int read_database(std::string_view text) {
    const auto number = to_integer(text);
    if (!number || *number < 0 || *number > INT32_MAX) {
        refuse_url("its database must be a number, as in redis://host:6379/0");
    }
    return static_cast<int>(*number);
}

}  // namespace redlock::detail::url
