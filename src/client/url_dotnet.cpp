#include "client/url_dotnet.hpp"

#include "client/url_settings.hpp"
#include "client/url_text.hpp"

namespace redlock::detail::url {
namespace {

/// A connection string has no escapes, so what a URL would read as syntax needs one.
std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        switch (letter) {
            case '%': result += "%25"; break;
            case '&': result += "%26"; break;
            case '+': result += "%2B"; break;
            case '@': result += "%40"; break;
            default: result += letter;
        }
    }
    return result;
}

}  // namespace

std::optional<std::string> from_connection_string(std::string_view text, bool tls) {
    const std::string_view head = text.substr(0, text.find('='));
    const std::size_t comma = head.rfind(',');
    if (head == text || comma == std::string_view::npos ||
        head.find_first_of("/?@") != std::string_view::npos) {
        return std::nullopt;
    }
    // A URL's login may have a comma and an = in it.
    if (contains(text, "@") && !is_setting(trim(head.substr(comma + 1)))) return std::nullopt;

    std::string query;
    bool plain = false;
    for (std::string_view rest = text.substr(comma + 1); !rest.empty();) {
        std::string_view value = take_until(rest, ',');
        const bool has_value = contains(value, "=");
        const std::string name = lower(trim(take_until(value, '=')));
        value = trim(value);
        check_stands_alone(value);
        // Here, unlike in a URL, false has only one meaning.
        if (name == "ssl" && lower(value) == "false") {
            plain = true;
            continue;
        }
        tls = tls || (name == "ssl" && !value.empty());
        query += escaped(name) + (has_value ? "=" : "") + escaped(value) + '&';
    }
    if (plain && tls) refuse_url("it asks both for TLS and for ssl=false; give one");

    std::string hosts;
    for (std::string_view rest = head.substr(0, comma); !rest.empty();) {
        const std::string_view host = trim(take_until(rest, ','));
        hosts.append(host);
        const bool has_port = contains(host, starts_with(host, "[") ? "]:" : ":");
        hosts += tls && !has_port ? ":6380," : ",";
    }
    return hosts + '?' + query;
}

}  // namespace redlock::detail::url
