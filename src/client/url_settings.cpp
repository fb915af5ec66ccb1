#include "client/url_settings.hpp"

#include <algorithm>
#include <array>

#include "client/url_text.hpp"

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
    Spelling{Key::database, "db database virtual_host"},
    Spelling{Key::user, "user username"},
    Spelling{Key::password, "password"},
    Spelling{Key::address, "addr"},
    Spelling{Key::tls, "tls ssl"},
    Spelling{Key::ca_file, "ca_file ssl_ca_certs"},
    Spelling{Key::cert_file, "cert_file ssl_certfile"},
    Spelling{Key::key_file, "key_file ssl_keyfile"},
    Spelling{Key::server_name, "server_name"},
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
             "socket_keepalive socket_read_size ssl_check_hostname"},
    // redis-plus-plus
    Spelling{Key::ignored,
             "keep_alive pool_connection_idle_time pool_connection_lifetime pool_size "
             "pool_wait_timeout resp"},
    // go-redis
    Spelling{
        Key::ignored,
        "conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter idle_timeout "
        "max_active_conns max_concurrent_dials max_conn_age max_idle_conns max_redirects "
        "max_retries max_retry_backoff min_idle_conns min_retry_backoff pool_fifo pool_timeout "
        "read_only route_by_latency route_randomly write_timeout"},
    // ioredis
    Spelling{Key::ignored,
             "autoresendunfulfilledcommands autoresubscribe connectionname disableclientinfo "
             "disconnecttimeout enableautopipelining enableofflinequeue enablereadycheck family "
             "keepalive lazyconnect maxloadingretrytime maxretriesperrequest nodelay readonly "
             "showfriendlyerrorstack stringnumbers"},
};

bool is_one_of(std::string_view word, std::string_view words) {
    while (!words.empty()) {
        if (take_until(words, ' ') == word) return true;
    }
    return false;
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
        const auto* known = std::find_if(spellings.begin(), spellings.end(), [&](const auto& each) {
            return is_one_of(name, each.names);
        });
        settings.push_back({name, value,
                            known == spellings.end() ? Spelling{Key::unknown, {}} : *known,
                            after_secret || !contains(whole, "=")});
    }
    return settings;
}

[[noreturn]] void refuse_unknown(const Setting& setting, std::size_t position) {
    if (setting.name == "keyprefix") refuse_url("leave out keyPrefix, and set key_prefix to match");
    if (setting.name == "master_name") {
        refuse_url("leave out master_name, and write redis+sentinel://host:26379/mymaster");
    }
    const bool unnamed = setting.may_be_secret && setting.name != "ssl_password";
    refuse_url(
        "it has an unknown setting, " +
        (unnamed ? "number " + std::to_string(position) + " after the ?" : quote(setting.name)) +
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

/// Removes the first letters of `text` that are, or are not, those of a number.
std::string_view take_run(std::string_view& text, bool numeric) {
    constexpr std::string_view letters = "0123456789.";
    const std::string_view run =
        text.substr(0, numeric ? text.find_first_not_of(letters) : text.find_first_of(letters));
    text.remove_prefix(run.size());
    return run;
}

/// Such as "5" or "0.25". The standard functions for it depend on the locale.
std::optional<double> to_decimal(std::string_view text) {
    const std::string_view whole = take_until(text, '.');
    const auto digits = to_integer(std::string{whole}.append(text));
    if (!digits) return std::nullopt;
    auto number = static_cast<double>(*digits);
    for (std::size_t place = 0; place < text.size(); ++place) number /= 10;
    return number;
}

/// Reads "2.5", "250ms" or "1m30s". Zero or less asks other clients to wait for ever. Every wait
/// here has a limit, so that gives nothing.
std::optional<Millis> read_timeout(const Setting& setting) {
    constexpr std::array<std::pair<std::string_view, double>, 7> units{
        {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}}};
    const std::string decoded = decode(setting.value);
    const bool negative = starts_with(decoded, "-");
    std::string_view text = std::string_view{decoded}.substr(negative ? 1 : 0);
    const bool bare = to_decimal(text).has_value();
    if (bare && (negative || to_decimal(text) == 0.0)) return std::nullopt;
    double total = 0;
    do {
        const std::optional<double> amount = to_decimal(take_run(text, true));
        const std::string_view name = bare ? setting.spelling.bare_unit : take_run(text, false);
        const auto* unit = std::find_if(units.begin(), units.end(),
                                        [name](const auto& each) { return each.first == name; });
        if (!amount || unit == units.end()) {
            refuse_url("its " + quote(setting.name) +
                       " must be a time with a unit, such as 2s or 500ms");
        }
        total += *amount * unit->second;
    } while (!text.empty());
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
    explicit SettingsReader(Reading& reading) : reading_{reading}, location_{reading.location} {}

    void read(const Setting& setting) {
        const std::string_view value = setting.value;
        switch (setting.spelling.key) {
            case Key::database: location_.database = read_database(value); return;
            case Key::ca_file: tls(setting).ca_file = decode(value); return;
            case Key::cert_file: tls(setting).cert_file = decode(value); return;
            case Key::key_file: tls(setting).key_file = decode(value); return;
            case Key::server_name: tls(setting).server_name = decode(value); return;
            case Key::sentinel_user: sentinels(setting).user = decode(value); return;
            case Key::sentinel_password: sentinels(setting).password = decode(value); return;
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
                tls(setting).verify =
                    read_choice(setting, "required cert_required optional cert_optional",
                                "none cert_none", "required or none");
                return;
            case Key::skip_verify: tls(setting).verify = !read_flag(setting); return;
            case Key::scripts_only: location_.scripts_only = read_flag(setting); return;
            case Key::allow_eviction: reading_.allow_eviction = read_flag(setting); return;
            case Key::grace: reading_.grace = read_grace(setting); return;
            case Key::connect_timeout: reading_.connect_timeout = read_timeout(setting); return;
            case Key::command_timeout: reading_.command_timeout = read_timeout(setting); return;
            default: return;
        }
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
    void read_login_part(const Setting& setting, std::string& part) const {
        if (contains(setting.value, "+")) {
            refuse_url("in its " + setting.name + ", write a + as %2B and a space as %20");
        }
        const std::string given = decode(setting.value);
        if (reading_.has_login && !part.empty() && part != given) {
            refuse_url("its " + setting.name + " differs from the one before the host; give one");
        }
        part = given;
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
};

}  // namespace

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
