#include "client/url.hpp"

#include <sys/un.h>

#include <algorithm>
#include <array>

#include "client/url_dotnet.hpp"
#include "client/url_settings.hpp"
#include "client/url_text.hpp"
#include "io/tls.hpp"

namespace redlock::detail {
namespace url {
namespace {

using Scheme = Location::Scheme;
constexpr std::size_t npos = std::string_view::npos;
constexpr std::size_t longest_url = 16'384;

Credentials read_credentials(std::string_view text) {
    if (!contains(text, ":")) {
        refuse_url("write the login as user:password@, or as :password@ for the default user");
    }
    const std::string_view user = take_until(text, ':');
    return {decode(user), decode(text)};
}

void read_socket(std::string_view path, Location& location) {
    // Messages show the path, so a login behind one slash too many must not pass for part of it.
    if (path.find("@/") != npos && path.find(':') < path.find("@/")) {
        refuse_url("a login goes right after unix://; write a path's @ as %40");
    }
    const std::string decoded = decode(path);
    if (!starts_with(decoded, "/") || decoded.size() == 1 || decoded.find('\0') != npos) {
        refuse_url("a socket needs its whole path, as in unix:///run/redis.sock");
    }
    if (decoded.size() >= sizeof(sockaddr_un::sun_path))
        refuse_url("its socket's path is too long");
    location.endpoints.push_back({decoded, 0});
}

void read_servers(std::string_view rest, Reading& reading) {
    Location& location = reading.location;
    const bool sentinel = location.scheme == Scheme::sentinel;
    // Otherwise part of a password could pass for a host or a master's name, which messages show.
    if (contains(rest, "@")) {
        refuse_url("it has an @ after a /; write a password's / as %2F, or a name's @ as %40");
    }
    std::string_view hosts = take_until(rest, '/');
    // Some clients read redis:///path as a socket, and others as localhost.
    if (hosts.empty() && !rest.empty() && !to_integer(rest)) {
        refuse_url("it has no host; a socket's path follows unix://, as in unix:///run/redis.sock");
    }
    do {
        location.endpoints.push_back(
            read_endpoint(trim(take_until(hosts, ',')), sentinel ? 26'379 : 6'379));
    } while (!hosts.empty());
    if (location.scheme == Scheme::single && location.endpoints.size() > 1) {
        refuse_url(
            "it has several hosts; use redis+cluster://, redis+sentinel:// or Client::quorum");
    }
    if (sentinel && contains(lower(rest), "sentinel_") && contains(rest, "=")) {
        refuse_url("its settings must follow a ?; write a name's = as %3D");
    }
    if (sentinel) location.master_name = decode(take_until(rest, '/'));
    if (sentinel && location.master_name.empty()) {
        refuse_url("it lacks the master's name, as in redis+sentinel://host:26379/mymaster");
    }
    reading.has_database = !rest.empty();
    if (reading.has_database) location.database = read_database(rest);
}

/// Removes the scheme from `text`. Text with no :// is a host, or a socket's path.
std::string take_scheme(std::string_view& text) {
    if (const std::size_t end = text.find("://"); end != npos) {
        const std::string_view scheme = text.substr(0, end);
        text.remove_prefix(end + 3);
        return lower(scheme);
    }
    const std::size_t end = std::min(text.find_first_of(":/"), text.size());
    const std::string word = lower(text.substr(0, end));
    const std::string_view rest = text.substr(end);
    const bool slipped =
        (starts_with(rest, ":/") || starts_with(rest, "//")) && rest.find_first_not_of('/') != npos;
    if (starts_with(text, "/") || (slipped && word == "unix")) {
        text = rest.substr(starts_with(rest, ":") ? 1 : 0);
        // Messages show the path, so a login must not pass for part of it.
        if (starts_with(text, "//") || contains(text, "@")) {
            refuse_url("a socket's login and path follow unix://, as in unix:///run/redis.sock");
        }
        return "unix";
    }
    if (slipped && (starts_with(word, "redis") || starts_with(word, "valkey") || word == "tls" ||
                    word == "ssl")) {
        refuse_url("a scheme is written with a colon and two slashes, as redis://");
    }
    return "redis";
}

/// Our own spelling of a scheme.
std::string usual_scheme(std::string scheme) {
    if (starts_with(scheme, "valkey")) scheme.replace(0, 6, "redis");
    if (scheme == "redis+socket" || scheme == "redis+unix" || scheme == "redis-socket")
        return "unix";
    if (scheme == "tls" || scheme == "ssl") return "rediss";
    return scheme == "tcp" ? "redis" : scheme;
}

Reading read_unquoted(std::string_view text, const ClientOptions& options) {
    if (text.empty()) refuse_url("it is empty; give one such as redis://127.0.0.1:6379");
    if (text.size() > longest_url) refuse_url("it is longer than 16,384 bytes");
    std::string scheme = usual_scheme(take_scheme(text));

    Reading reading;
    Location& location = reading.location;
    location.credentials = options.credentials;
    location.sentinel_credentials = options.sentinel_credentials;
    if (starts_with(scheme, "rediss")) {
        location.tls = options.tls;
        scheme.erase(5, 1);
    }
    if (scheme == "redis+sentinel") {
        location.scheme = Scheme::sentinel;
    } else if (scheme == "redis+cluster") {
        location.scheme = Scheme::cluster;
    } else if (scheme != "redis" && scheme != "unix") {
        refuse_url(
            "its scheme must be redis://, redis+sentinel://, redis+cluster:// or unix://; all but "
            "the last start with rediss for TLS");
    }
    const std::optional<std::string> rewritten =
        scheme == "unix" ? std::nullopt : from_connection_string(text, location.tls.has_value());
    if (rewritten) text = *rewritten;

    std::string_view body = take_until(text, '?');
    if (ends_a_login(text)) {
        refuse_url("it has an @ after a ?; write a password's ? as %3F, or a setting's @ as %40");
    }
    if (const std::size_t at = body.substr(0, body.find('/')).rfind('@'); at != npos) {
        location.credentials = read_credentials(body.substr(0, at));
        reading.has_login = true;
        body.remove_prefix(at + 1);
    }
    while (body.size() > 1 && body.back() == '/') body.remove_suffix(1);
    // Messages show a socket's path and a master's name.
    if (contains(lower(body), "password=")) {
        refuse_url("its settings must follow a ?; write a name's = as %3D");
    }
    scheme == "unix" ? read_socket(body, location) : read_servers(body, reading);
    read_settings(text, options.tls, reading);
    if (location.tls && !TlsContext::supported()) {
        refuse_url(
            "rediss:// needs TLS, and this redlock was built without OpenSSL; rebuild it with "
            "REDLOCK_TLS=ON");
    }
    return reading;
}

bool ends_with(std::string_view text, std::string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

/// Opening and closing marks. `docker run --env-file` keeps them, and word processors curl them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> quotes{
    {{"\"", "\""}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}}};

std::string_view unquoted(std::string_view text) {
    for (const auto& [open, close] : quotes) {
        if (!starts_with(text, open)) continue;
        text.remove_prefix(open.size());
        if (!ends_with(text, close)) refuse_url("it starts with a quote that is not closed");
        return trim(text.substr(0, text.size() - close.size()));
    }
    return text;
}

/// It works on text that is no valid URL, such as `rediss:/host`.
bool asks_for_tls(std::string_view text) {
    const std::string url = lower(text);
    const std::string word = url.substr(0, url.find_first_of(":/+-"));
    constexpr std::array settings{"tls=t", "tls=1", "ssl=t", "ssl=1"};
    return usual_scheme(word) == "rediss" ||
           std::any_of(settings.begin(), settings.end(),
                       [&](const char* setting) { return contains(url, setting); });
}

/// Whoever followed advice to use redis+cluster:// in place of rediss:// would lose their TLS.
std::string with_tls_schemes(std::string advice) {
    for (const std::string_view scheme : {"redis://", "redis+"}) {
        for (auto at = advice.find(scheme); at != npos; at = advice.find(scheme, at + 1)) {
            advice.insert(at + 5, "s");
        }
    }
    return advice;
}

Reading read_url(std::string_view text, const ClientOptions& options) {
    text = unquoted(trim(text));
    try {
        return read_unquoted(text, options);
    } catch (const Error& error) {
        std::string message = asks_for_tls(text) ? with_tls_schemes(error.what()) : error.what();
        const auto ends_it = [text](const auto& marks) { return ends_with(text, marks.second); };
        if (std::any_of(quotes.begin(), quotes.end(), ends_it)) message += ". It ends in a quote";
        throw Error{error.errc(), message};
    }
}

}  // namespace
}  // namespace url

Location parse_url(std::string_view text, const ClientOptions& options) {
    return url::read_url(text, options).location;
}

ClientOptions with_settings_of(const std::vector<std::string>& urls, ClientOptions options) {
    std::optional<Millis> connect;
    std::optional<Millis> command;
    std::optional<Millis> grace;
    std::optional<bool> allow_eviction;
    for (const std::string& text : urls) {
        const url::Reading reading = url::read_url(text, options);
        connect = std::max(connect, reading.connect_timeout);
        command = std::max(command, reading.command_timeout);
        grace = std::max(grace, reading.grace);
        if (reading.allow_eviction && allow_eviction.value_or(true)) {
            allow_eviction = reading.allow_eviction;
        }
    }
    options.connect_timeout = connect.value_or(options.connect_timeout);
    options.command_timeout = command.value_or(options.command_timeout);
    options.grace = grace.value_or(options.grace);
    options.allow_eviction = allow_eviction.value_or(options.allow_eviction);
    return options;
}

std::vector<Location> parse_quorum(const std::vector<std::string>& urls,
                                   const ClientOptions& options) {
    constexpr std::size_t most_servers = 64;
    const auto refuse_set = [](const std::string& why) {
        throw Error{Errc::invalid_argument, "cannot use the quorum: " + why};
    };
    if (urls.empty() || urls.size() > most_servers) refuse_set("it needs 1 to 64 URLs; 5 is usual");
    std::vector<Location> locations;
    for (const std::string& text : urls) {
        Location location = parse_url(text, options);
        if (location.scheme != Location::Scheme::single) {
            refuse_set("each URL must be one independent server, not Sentinel or Cluster");
        }
        for (const Location& earlier : locations) {
            if (earlier.endpoints[0] == location.endpoints[0]) {
                refuse_set(location.label() + " is listed twice; list each server once");
            }
        }
        locations.push_back(std::move(location));
    }
    return locations;
}

}  // namespace redlock::detail
