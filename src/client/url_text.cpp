#include "client/url_text.hpp"

#include <algorithm>
#include <charconv>

#include <redlock/error.hpp>

namespace redlock::detail::url {

void refuse_url(const std::string& why) {
    throw Error{Errc::invalid_argument, "cannot use the Redis URL: " + why};
}

std::string decode(std::string_view text) {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i) {
        unsigned byte = static_cast<unsigned char>(text[i]);
        if (text[i] == '%') {
            const std::string_view digits = text.substr(i + 1, 2);
            const char* end = digits.data() + digits.size();
            if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) {
                refuse_url("a % must be followed by two hex digits; write a plain one as %25");
            }
            i += 2;
        }
        result += static_cast<char>(byte);
    }
    return result;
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
