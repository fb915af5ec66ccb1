#include "client/url_settings.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "client/url_text.hpp"
#include "text/duration.hpp"

namespace redlock::detail::url {
namespace {

enum class Key {
    database,
    user,
    password,
    address,
    tls,
    ca_file,
    cert_file,
    key_file,
    server_name,
    cert_reqs,
    skip_verify,
    sentinel_user,
    sentinel_password,
    connect_timeout,
    command_timeout,
    scripts_only,
    grace,
    allow_eviction,
    ignored,
    unknown,
};

struct Spelling {
    Key key;
    /// In lower case, with spaces between them.
    std::string_view names;
    /// For a timeout, the unit of a bare number. Empty if clients disagree on it.
    std::string_view bare_unit{};
};

constexpr std::array spellings{
    Spelling{Key::database, "db database defaultdatabase virtual_host"},
    Spelling{Key::user, "user username"},
    Spelling{Key::password, "password"},
    Spelling{Key::address, "addr"},
    Spelling{Key::tls, "tls ssl"},
    Spelling{Key::ca_file, "ca_file ssl_ca_certs"},
    Spelling{Key::cert_file, "cert_file ssl_certfile"},
    Spelling{Key::key_file, "key_file ssl_keyfile"},
    Spelling{Key::server_name, "server_name sslhost"},
    Spelling{Key::cert_reqs, "ssl_cert_reqs"},
    Spelling{Key::skip_verify, "skip_verify"},
    Spelling{Key::sentinel_user, "sentinel_user sentinelusername"},
    Spelling{Key::sentinel_password, "sentinel_password sentinelpassword"},
    Spelling{Key::connect_timeout, "connect_timeout"},
    Spelling{Key::connect_timeout, "socket_connect_timeout dial_timeout", "s"},
    Spelling{Key::connect_timeout, "connecttimeout", "ms"},
    Spelling{Key::command_timeout, "command_timeout"},
    Spelling{Key::command_timeout, "socket_timeout read_timeout", "s"},
    Spelling{Key::command_timeout, "commandtimeout sockettimeout", "ms"},
    Spelling{Key::scripts_only, "scripts_only"},
    Spelling{Key::grace, "grace"},
    Spelling{Key::allow_eviction, "allow_eviction"},
    // redis-py
    Spelling{Key::ignored,
             "client_name decode_responses encoding encoding_errors health_check_interval lib_name "
             "lib_version max_connections protocol retry_on_error retry_on_timeout "
             "socket_keepalive socket_read_size ssl_check_hostname timeout"},
    // redis-plus-plus
    Spelling{Key::ignored,
             "keep_alive pool_connection_idle_time pool_connection_lifetime pool_size "
             "pool_wait_timeout resp"},
    // go-redis
    Spelling{
        Key::ignored,
        "conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter context_timeout_enabled "
        "dialer_retries dialer_retry_timeout disable_identity failing_timeout_seconds "
        "identity_suffix idle_timeout "
        "max_active_conns max_concurrent_dials max_conn_age max_idle_conns max_redirects "
        "max_retries max_retry_backoff min_idle_conns min_retry_backoff "
        "pipeline_pool_size pipeline_read_buffer_size pipeline_write_buffer_size pool_fifo "
        "pool_timeout read_buffer_size read_only route_by_latency route_randomly "
        "write_buffer_size write_timeout"},
    // ioredis
    Spelling{Key::ignored,
             "autoresendunfulfilledcommands autoresubscribe connectionname disableclientinfo "
             "disconnecttimeout enableautopipelining enableofflinequeue enablereadycheck family "
             "keepalive lazyconnect maxloadingretrytime maxretriesperrequest nodelay readonly "
             "showfriendlyerrorstack stringnumbers"},
    // StackExchange.Redis
    Spelling{Key::ignored,
             "abortconnect allowadmin asynctimeout channelprefix configchannel configcheckseconds "
             "connectretry name resolvedns responsetimeout setlib synctimeout tiebreaker version "
             "writebuffer"},
};

Spelling spelling_of(std::string_view name) {
    const auto* known = std::find_if(spellings.begin(), spellings.end(),
                                     [&](const auto& each) { return is_one_of(name, each.names); });
    return known == spellings.end() ? Spelling{Key::unknown, {}} : *known;
}

struct Setting {
    std::string name;
    std::string_view value;
    Spelling spelling;
    /// It could be the rest of a password that has a raw ? or &, so messages do not name it.
    bool may_be_secret;
};

std::vector<Setting> split_settings(std::string_view query) {
    std::vector<Setting> settings;
    bool after_secret = contains(query, "@");
    while (!query.empty()) {
        const std::string_view whole = take_until(query, '&');
        std::string_view value = whole;
        const std::string name = lower(take_until(value, '='));
        after_secret = after_secret || contains(lower(whole), "pass");
        if (name.empty()) continue;
        settings.push_back({name, value, spelling_of(name), after_secret || !contains(whole, "=")});
    }
    return settings;
}

[[noreturn]] void refuse_unknown(const Setting& setting, std::size_t position) {
    if (setting.name == "keyprefix") refuse_url("leave out keyPrefix, and set key_prefix to match");
    if (setting.name == "master_name" || setting.name == "servicename") {
        refuse_url("leave out " + setting.name +
                   ", and write redis+sentinel://host:26379/mymaster");
    }
    const bool unnamed = setting.may_be_secret && setting.name != "ssl_password";
    refuse_url(
        "it has an unknown setting, " +
        (unnamed ? "number " + std::to_string(position) + " after the host" : quote(setting.name)) +
        "; leave it out, or see the manual's page on URLs");
}

/// True for a word of `yes`, and false for one of `no`.
bool read_choice(const Setting& setting, std::string_view yes, std::string_view no,
                 const char* usual) {
    const std::string word = lower(setting.value);
    if (!is_one_of(word, yes) && !is_one_of(word, no)) {
        refuse_url("its " + setting.name + " must be " + usual);
    }
    return is_one_of(word, yes);
}

bool read_flag(const Setting& setting) {
    return read_choice(setting, "true 1", "false 0", "true or false");
}

/// The units of Go's durations, in milliseconds.
std::optional<double> unit_length(std::string_view name) {
    constexpr std::array<std::pair<std::string_view, double>, 7> units{
        {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}}};
    for (const auto& [known, length] : units) {
        if (name == known) return length;
    }
    return std::nullopt;
}

/// Reads "2.5", "250ms" or "1m30s". Zero or less asks other clients to wait for ever. Every wait
/// here has a limit, so that gives nothing.
std::optional<Millis> read_timeout(const Setting& setting) {
    const std::string decoded = decode(setting.value);
    const bool negative = starts_with(decoded, "-");
    const std::string_view text = std::string_view{decoded}.substr(negative ? 1 : 0);
    const std::optional<double> bare = to_decimal(text);
    if (bare && (negative || *bare == 0)) return std::nullopt;
    const auto scanned = scan_duration(text, setting.spelling.bare_unit, unit_length);
    if (!scanned) {
        refuse_url("its " + quote(setting.name) +
                   " must be a time with a unit, such as 2s or 500ms");
    }
    const double total = *scanned;
    if (total > 30 * 24 * 36e5) refuse_url("its " + quote(setting.name) + " is above 30 days");
    if (negative || total == 0) return std::nullopt;
    return std::max(std::chrono::round<Millis>(std::chrono::duration<double, std::milli>{total}),
                    Millis{1});
}

Millis read_grace(const Setting& setting) {
    if (starts_with(decode(setting.value), "-"))
        refuse_url("its grace is negative; 0 turns it off");
    return read_timeout(setting).value_or(Millis{0});
}

class SettingsReader {
public:
    explicit SettingsReader(Reading& reading) : reading_{reading}, location_{reading.location} {
        if (reading.has_database) given_.insert(&location_.database);
    }

    void read(const Setting& setting) {
        const std::string_view value = setting.value;
        switch (setting.spelling.key) {
            case Key::database: return set(setting, location_.database, read_database(value));
            case Key::ca_file: return set(setting, tls(setting).ca_file, decode(value));
            case Key::cert_file: return set(setting, tls(setting).cert_file, decode(value));
            case Key::key_file: return set(setting, tls(setting).key_file, decode(value));
            case Key::server_name: return set(setting, tls(setting).server_name, decode(value));
            case Key::sentinel_user: return set(setting, sentinels(setting).user, decode(value));
            case Key::sentinel_password:
                return set(setting, sentinels(setting).password, decode(value));
            default:
                if (!value.empty()) read_unless_blank(setting);
        }
    }

private:
    /// Other clients take these settings to be absent when they are blank.
    void read_unless_blank(const Setting& setting) {
        switch (setting.spelling.key) {
            case Key::user: return read_user(setting);
            case Key::password: return read_password(setting);
            case Key::address: return read_address(setting);
            case Key::cert_reqs:
                return set(setting, tls(setting).verify,
                           read_choice(setting, "required cert_required optional cert_optional",
                                       "none cert_none", "required or none"));
            case Key::skip_verify: return set(setting, tls(setting).verify, !read_flag(setting));
            case Key::scripts_only:
                return set(setting, location_.scripts_only, {read_flag(setting)});
            case Key::allow_eviction:
                return set(setting, reading_.allow_eviction, {read_flag(setting)});
            case Key::grace: return set(setting, reading_.grace, {read_grace(setting)});
            case Key::connect_timeout:
                return set(setting, reading_.connect_timeout, read_timeout(setting));
            case Key::command_timeout:
                return set(setting, reading_.command_timeout, read_timeout(setting));
            default: return;
        }
    }

    /// Clients disagree on which of two values wins.
    template <class Value>
    void set(const Setting& setting, Value& field, Value value) {
        if (!given_.insert(&field).second && field != value) {
            refuse_url("its " + setting.name + " differs from a value given before it; give one");
        }
        field = std::move(value);
    }

    TlsOptions& tls(const Setting& setting) {
        if (location_.tls) return *location_.tls;
        refuse_url("it has the TLS setting " + setting.name +
                   ", so its scheme must start with rediss");
    }

    Credentials& sentinels(const Setting& setting) {
        if (location_.scheme == Location::Scheme::sentinel) return location_.sentinel_credentials;
        refuse_url("it has the setting " + setting.name + ", which needs redis+sentinel://");
    }

    /// Clients disagree on whether a + is a space, and on which of two logins wins.
    void read_login_part(const Setting& setting, std::string& part) {
        if (contains(setting.value, "+")) {
            refuse_url("in its " + setting.name + ", write a + as %2B and a space as %20");
        }
        const std::string given = decode(setting.value);
        if (reading_.has_login && !part.empty() && part != given) {
            refuse_url("its " + setting.name + " differs from the one before the host; give one");
        }
        set(setting, part, given);
    }

    void read_user(const Setting& setting) {
        read_login_part(setting, location_.credentials.user);
        has_user_ = true;
    }

    // As with ":password@", a password alone is the default user's.
    void read_password(const Setting& setting) {
        read_login_part(setting, location_.credentials.password);
        if (!reading_.has_login && !has_user_) location_.credentials.user.clear();
    }

    void read_address(const Setting& setting) {
        if (location_.scheme == Location::Scheme::single) {
            refuse_url("its addr gives several hosts; use redis+cluster:// or redis+sentinel://");
        }
        const bool sentinel = location_.scheme == Location::Scheme::sentinel;
        location_.endpoints.push_back(
            read_endpoint(decode(setting.value), sentinel ? 26'379 : 6'379));
    }

    Reading& reading_;
    Location& location_;
    bool has_user_ = false;
    /// The fields that the URL has set so far.
    std::set<const void*> given_;
};

}  // namespace

bool is_setting(std::string_view name) { return spelling_of(lower(name)).key != Key::unknown; }

void check_stands_alone(std::string_view value) {
    for (std::size_t at = value.find('='); at != std::string_view::npos;
         at = value.find('=', at + 1)) {
        const std::string_view before = trim(value.substr(0, at));
        const std::size_t separator = before.find_last_of(",;&? \t\r\n");
        if (separator != std::string_view::npos && is_setting(before.substr(separator + 1))) {
            refuse_url(
                "one of its settings runs into the next; join them all with & after a ?, or all "
                "with commas and no ?. After a ?, write a value's = as %3D");
        }
    }
}

bool ends_a_login(std::string_view query) {
    const std::vector<Setting> settings = split_settings(query);
    return contains(query, "@") && !settings.empty() && settings[0].spelling.key == Key::unknown;
}

void read_settings(std::string_view query, const TlsOptions& tls, Reading& reading) {
    const std::vector<Setting> settings = split_settings(query);
    Location& location = reading.location;
    for (std::size_t i = 0; i < settings.size(); ++i) {
        const Setting& setting = settings[i];
        if (setting.spelling.key == Key::unknown) refuse_unknown(setting, i + 1);
        check_stands_alone(setting.value);
        if (setting.spelling.key != Key::tls || setting.value.empty()) continue;
        // To ioredis, even "false" means TLS.
        read_choice(setting, "true 1", "", "true, or left out");
        if (location.endpoints[0].port == 0)
            refuse_url("a socket has no TLS; leave out " + setting.name);
        location.tls = tls;
    }
    SettingsReader reader{reading};
    for (const Setting& setting : settings) reader.read(setting);
}

}  // namespace redlock::detail::url
