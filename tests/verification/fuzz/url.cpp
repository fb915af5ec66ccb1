// Any text is either a usable location or an `invalid_argument`, and any password gets through.

#include "client/url.hpp"

#include <array>
#include <string>

#include "target.hpp"

namespace {

using namespace redlock;
using namespace redlock::detail;
using namespace redlock::test;

void parse_as_url(std::string_view text) {
    try {
        const Location location = parse_url(text, {});
        require(!location.endpoints.empty(), "a location has a server");
        require(location.database >= 0, "a database is not negative");
        for (const Endpoint& endpoint : location.endpoints) {
            require(!endpoint.host.empty(), "a server has a host");
            require(endpoint.port != 0 || endpoint.host[0] == '/', "a server has a port or a path");
            require_printable(endpoint.host.substr(0, endpoint.port == 0 ? 0 : std::string::npos));
        }
        require_printable(location.label());
        const ClientOptions options = with_settings_of({std::string{text}}, {});
        require(options.connect_timeout > 0ms && options.command_timeout > 0ms,
                "a timeout is above zero");
    } catch (const Error& error) {
        require(error.errc() == Errc::invalid_argument, "a bad URL is an invalid argument");
        require_printable(error.what());
    }
}

void parse_as_password(std::string_view text) {
    std::string url = "redis://user:";
    for (const char byte : text) {
        std::array<char, 4> escape{};
        std::snprintf(escape.data(), escape.size(), "%%%02x", static_cast<unsigned char>(byte));
        url += escape.data();
    }
    const Location location = parse_url(url + "@host", {});
    require(location.credentials.password == text, "an encoded password is read back");
    require(location.label() == "host:6379", "a password stays out of the label");
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text{reinterpret_cast<const char*>(data), size};
    parse_as_url(text);
    parse_as_password(text.substr(0, 32));
    return 0;
}
