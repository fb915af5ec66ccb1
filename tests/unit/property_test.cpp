// Seeded properties of the parsers: of replies and their limits, of owner ids, and of URLs.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "client/url.hpp"
#include "deployment/keys.hpp"
#include "io/tls.hpp"
#include "locks/kinds.hpp"
#include "locks/owner_fields.hpp"
#include "redis/reply.hpp"

// A namespace of its own, because a unity build joins this file to the other tests.
namespace redlock::detail::property {
namespace {

class Random {
public:
    std::size_t below(std::size_t bound) { return engine_() % bound; }
    std::size_t between(std::size_t least, std::size_t most) {
        return least + below(most - least + 1);
    }
    bool one_in(std::size_t times) { return below(times) == 0; }

    std::string text(std::string_view letters, std::size_t shortest, std::size_t longest) {
        std::string result(between(shortest, longest), ' ');
        for (char& letter : result) letter = letters[below(letters.size())];
        return result;
    }
    std::string bytes(std::size_t shortest, std::size_t longest) {
        std::string result = text(":/?@%&=,#[] \r\n$*aZ0", shortest, longest);
        for (char& byte : result) byte = one_in(3) ? static_cast<char>(below(256)) : byte;
        return result;
    }

private:
    std::mt19937_64 engine_{1};
};

TEST(OwnerIds, AreReadBackWholeWhateverTheNote) {
    Random random;
    const std::vector<std::string> traps{"", " pool", " seat=3", "weight=7 ", "note=", " -", " "};
    for (int round = 0; round < 2000; ++round) {
        std::string note = traps[random.below(traps.size())];
        note += random.bytes(0, 9);
        note += traps[random.below(traps.size())];
        Owner owner{1, Millis{random.below(99)}, static_cast<std::int64_t>(random.below(3)) - 1};
        owner.pooled = owner.seat == Owner::no_seat && random.one_in(2);
        LockOptions options;
        options.resizable = random.one_in(2);
        const std::size_t weight = random.between(1, 3);
        const LockSpec lock = weighted_spec(permit_spec(options, 7), weight);
        const std::string id = owner_id({"ab", "7@host"}, owner, lock.settings->owner_fields, note);
        const OwnerFields read = read_owner_id(id).value();
        ASSERT_EQ(std::tie(read.owner.wall_clock, read.owner.seat, read.owner.pooled, read.weight),
                  std::tie(owner.wall_clock, owner.seat, owner.pooled, weight));
        ASSERT_EQ(read.label, "7@host");
        ASSERT_EQ(read.permits, options.resizable ? 7U : 0U);
        ASSERT_EQ(read.note, note);
    }
}

// Replies. Each is made in its wire form, and what the parser gives is written back to that.

constexpr std::size_t socket_read = 65'536;

std::string header(char type, std::size_t count) { return type + std::to_string(count) + "\r\n"; }

std::string bulk(const std::string& text) { return header('$', text.size()) + text + "\r\n"; }

void write_back(const Reply& reply, std::string& wire) {
    switch (reply.type) {
        case Reply::Type::nil: wire += "$-1\r\n"; break;
        case Reply::Type::integer: wire += ':' + std::to_string(reply.integer) + "\r\n"; break;
        case Reply::Type::error: wire += '-' + reply.text + "\r\n"; break;
        case Reply::Type::text: wire += bulk(reply.text); break;
        case Reply::Type::array: wire += header('*', reply.items.size()); break;
    }
    for (const Reply& item : reply.items) write_back(item, wire);
}

std::string scalar(Random& random) {
    switch (random.below(4)) {
        case 0: return "$-1\r\n";
        case 1:
            return ':' + std::to_string(static_cast<std::int64_t>(random.below(SIZE_MAX))) + "\r\n";
        case 2: return '-' + random.text("ERR $*:", 0, 6) + "\r\n";
        default: return bulk(random.bytes(0, 6));
    }
}

/// A reply whose deepest branch has exactly this many arrays. The innermost may be empty.
std::string reply_of_depth(Random& random, std::size_t depth) {
    if (depth == 0) return scalar(random);
    const std::size_t count = random.between(depth == 1 ? 0 : 1, 3);
    const std::size_t deepest = random.below(std::max<std::size_t>(count, 1));
    std::string wire = header('*', count);
    for (std::size_t item = 0; item < count; ++item) {
        wire += reply_of_depth(random, item == deepest ? depth - 1 : random.below(depth));
    }
    return wire;
}

/// An array of arrays with exactly this many items in all.
std::string reply_of_items(Random& random, std::size_t items) {
    const std::size_t arrays = random.between(2, 9);
    std::string wire = header('*', arrays);
    items -= arrays;
    for (std::size_t left = arrays; left > 0; --left) {
        const std::size_t count = left == 1 ? items : random.below(items / 2);
        items -= count;
        wire += header('*', count);
        const std::string filler = random.one_in(2) ? "$-1\r\n" : header(':', random.below(10));
        for (std::size_t item = 0; item < count; ++item) wire += filler;
    }
    return wire;
}

/// An array of exactly this many bytes, which must be between 5 and 10 million.
std::string reply_of_bytes(Random& random, std::size_t bytes) {
    std::string wire = header('*', 3) + reply_of_depth(random, 2);
    wire += bulk(std::string(random.below(bytes / 2), 'a'));
    std::string last(bytes - wire.size() - header('$', 1'000'000).size() - 2, '\n');
    for (int mark = 0; mark < 1000; ++mark) last[random.below(last.size())] = '\r';
    wire += bulk(last);
    EXPECT_EQ(wire.size(), bytes);
    return wire;
}

/// Feeds the replies in random chunks of up to `longest` bytes, or all in one if that is 0. The
/// first `accepted` must be read back exactly, and the parser must break if any are left.
testing::AssertionResult reads(Random& random, const std::vector<std::string>& replies,
                               std::size_t accepted, std::size_t longest) {
    std::string stream;
    for (const std::string& reply : replies) stream += reply;
    ReplyParser parser;
    std::size_t count = 0;
    for (std::string_view rest = stream; !rest.empty();) {
        const auto chunk = rest.substr(0, longest == 0 ? rest.size() : random.between(1, longest));
        rest.remove_prefix(chunk.size());
        parser.feed(chunk);
        for (; const auto reply = parser.next(); ++count) {
            std::string wire;
            write_back(*reply, wire);
            if (wire != replies.at(count)) {
                return testing::AssertionFailure() << "reply " << count << " was misread";
            }
        }
    }
    return testing::AssertionResult{count == accepted &&
                                    parser.broken() == (accepted < replies.size())}
           << "in chunks of up to " << (longest == 0 ? stream.size() : longest)
           << " bytes, it read " << count << " replies for " << accepted
           << (parser.broken() ? " and broke" : "");
}

TEST(ReplyLimits, DepthIsJudgedForEachReplyHoweverItIsSplit) {
    constexpr std::size_t limit = ReplyParser::max_depth;
    Random random;
    for (int round = 0; round < 300; ++round) {
        std::vector<std::string> replies(random.between(1, 3));
        for (auto& reply : replies) reply = reply_of_depth(random, limit - random.below(2));
        const std::size_t accepted = replies.size();
        if (random.one_in(2)) {
            replies.push_back(reply_of_depth(random, limit + random.between(1, 2)));
            replies.push_back(scalar(random));
        }
        for (const std::size_t longest : {0U, 1U, 20U}) {
            ASSERT_TRUE(reads(random, replies, accepted, longest)) << "round " << round;
        }
    }
}

TEST(ReplyLimits, ItemsAreCountedForEachReply) {
    constexpr std::size_t limit = ReplyParser::max_items;
    Random random;
    for (const std::size_t longest : {std::size_t{0}, socket_read}) {
        const std::size_t margin = longest == 0 ? 0 : random.between(1, 3);
        const std::vector replies{reply_of_items(random, 1000),
                                  reply_of_items(random, limit - margin),
                                  reply_of_items(random, 1000),
                                  reply_of_items(random, limit + 1 + margin), scalar(random)};
        EXPECT_TRUE(reads(random, replies, 3, longest));
    }
}

TEST(ReplyLimits, BytesOfALoneReplyAreCountedExactlyHoweverItIsSplit) {
    constexpr std::size_t limit = ReplyParser::max_bytes;
    Random random;
    for (const std::size_t longest : {std::size_t{0}, socket_read, limit}) {
        const std::size_t margin = longest == limit ? random.between(1, 50) : 0;
        EXPECT_TRUE(reads(random, {reply_of_bytes(random, limit - margin)}, 1, longest));
        EXPECT_TRUE(reads(random, {reply_of_bytes(random, limit + 1 + margin)}, 0, longest));
    }
}

TEST(ReplyLimits, BytesOfTheNextReplyDoNotCountAgainstAReply) {
    constexpr std::size_t limit = ReplyParser::max_bytes;
    Random random;
    for (const std::size_t longest : {std::size_t{0}, socket_read}) {
        const std::vector replies{reply_of_bytes(random, limit - random.below(3)),
                                  reply_of_bytes(random, limit), scalar(random)};
        EXPECT_TRUE(reads(random, replies, 3, longest));
    }
}

TEST(ReplyLimits, BytesThatArriveWithTheReplyBeforeStillCount) {
    constexpr std::size_t limit = ReplyParser::max_bytes;
    Random random;
    for (const std::size_t longest : {std::size_t{0}, socket_read}) {
        const std::vector replies{scalar(random),
                                  reply_of_bytes(random, limit + random.between(1, 3))};
        EXPECT_TRUE(reads(random, replies, 1, longest));
    }
}

// URLs

using Scheme = Location::Scheme;

Endpoint random_endpoint(Random& random, std::uint16_t usual_port) {
    std::string host;
    if (random.one_in(4)) {
        host = "fe80::" + random.text("0123456789abcdef", 1, 4);
        if (random.one_in(2)) host += "%eth0";
    } else if (random.one_in(3)) {
        host = "10.0.0." + std::to_string(random.below(256));
    } else {
        host = 'h' + random.text("abcxyz019-._", 0, 12);
    }
    const auto other_port = static_cast<std::uint16_t>(random.between(1, 65'535));
    return {host, random.one_in(2) ? usual_port : other_port};
}

std::uint16_t usual_port(Scheme scheme) { return scheme == Scheme::sentinel ? 26'379 : 6'379; }

Location random_location(Random& random) {
    Location at;
    at.scheme = static_cast<Scheme>(random.below(3));
    if (at.scheme == Scheme::single && random.one_in(3)) {
        std::string path = '/' + random.bytes(0, 20) + ".sock";
        std::replace(path.begin(), path.end(), '\0', '/');
        at.endpoints.push_back({path, 0});
    } else {
        at.endpoints.resize(at.scheme == Scheme::single ? 1 : random.between(1, 4));
        for (auto& endpoint : at.endpoints)
            endpoint = random_endpoint(random, usual_port(at.scheme));
        if (TlsContext::supported() && random.one_in(2)) {
            at.tls = TlsOptions{random.bytes(0, 4), random.bytes(0, 4), random.bytes(0, 4),
                                random.bytes(0, 4)};
        }
    }
    if (random.one_in(2)) {
        at.database = random.one_in(8) ? INT32_MAX : static_cast<int>(random.below(16));
    }
    if (random.one_in(2)) at.credentials = {random.bytes(0, 4), random.bytes(0, 12)};
    if (at.scheme == Scheme::sentinel) {
        at.master_name = random.bytes(1, 8);
        at.sentinel_credentials = {random.bytes(0, 3), random.bytes(0, 8)};
    }
    return at;
}

/// Writes a location as one of the many URLs that mean it.
class UrlWriter {
public:
    UrlWriter(Random& random, const Location& at) : random_{random}, at_{at} {}

    std::string write() {
        std::string url = spaces();
        url += scheme();
        url += login();
        url += is_socket() ? '/' + encoded(at_.endpoints[0].host.substr(1), "?@") : servers();
        if (at_.scheme == Scheme::sentinel) url += '/' + encoded(at_.master_name, "/?@=");
        const bool database_in_path = !is_socket() && random_.one_in(2);
        if (database_in_path) url += '/' + std::to_string(at_.database);
        url += random_.text("/", 0, 2);
        url += settings(database_in_path);
        return url + spaces();
    }

private:
    bool is_socket() const { return at_.endpoints[0].port == 0; }
    std::string spaces() { return random_.text(" \t\r\n", 0, 2); }

    std::string one_of(const std::vector<std::string>& spellings) {
        return spellings[random_.below(spellings.size())];
    }

    std::string any_case(std::string text) {
        for (char& letter : text) {
            if (letter >= 'a' && letter <= 'z' && random_.one_in(3)) letter -= 'a' - 'A';
        }
        return text;
    }

    /// Escapes what it must, `reserved` included, and some other bytes too.
    std::string encoded(const std::string& text, std::string_view reserved) {
        constexpr std::string_view hex = "0123456789abcdef";
        std::string result;
        for (const char letter : text) {
            const auto byte = static_cast<unsigned char>(letter);
            const bool must = byte <= ' ' || byte == '%' || contains(reserved, {&letter, 1});
            const bool escape = must || (escapes_freely_ && random_.one_in(3));
            result +=
                escape ? any_case({'%', hex[byte / 16], hex[byte % 16]}) : std::string{letter};
        }
        return result;
    }

    std::string scheme() {
        if (is_socket()) return any_case(one_of({"unix://", "redis+socket://", "valkey+unix://"}));
        if (at_.scheme == Scheme::single && !at_.tls && random_.one_in(3)) {
            return one_of({"", "tcp://"});
        }
        std::string text = one_of({"redis", "valkey"}) + (at_.tls ? "s" : "");
        if (at_.scheme == Scheme::sentinel) text += "+sentinel";
        if (at_.scheme == Scheme::cluster) text += "+cluster";
        return any_case(text + "://");
    }

    std::string login() {
        const auto& [user, password] = at_.credentials;
        if (user.empty() && password.empty()) return "";
        const std::string start = encoded(user, ":/?") + ':';
        return start + encoded(password, "/?") + '@';
    }

    std::string servers() {
        std::string text;
        for (const auto& [host, port] : at_.endpoints) {
            if (!text.empty()) text += ',' + random_.text(" ", 0, 1);
            text += contains(host, ":") ? '[' + encoded(any_case(host), "") + ']' : any_case(host);
            if (port != usual_port(at_.scheme) || random_.one_in(2)) {
                text += ':' + std::to_string(port);
            }
        }
        return text;
    }

    std::string settings(bool database_in_path) {
        std::vector<std::string> all;
        const auto add = [&](const std::vector<std::string>& names, const std::string& value) {
            const std::string name = one_of(names);
            const auto place = static_cast<std::ptrdiff_t>(random_.below(all.size() + 1));
            if (!value.empty()) all.insert(all.begin() + place, any_case(name) + '=' + value);
        };
        if (!database_in_path && at_.database != 0)
            add({"db", "virtual_host"}, std::to_string(at_.database));
        add({"sentinel_user", "sentinelusername"}, encoded(at_.sentinel_credentials.user, "&"));
        add({"sentinel_password", "sentinelpassword"},
            encoded(at_.sentinel_credentials.password, "&"));
        const TlsOptions tls = at_.tls.value_or(TlsOptions{});
        add({"ca_file", "ssl_ca_certs"}, encoded(tls.ca_file, "&"));
        add({"cert_file", "ssl_certfile"}, encoded(tls.cert_file, "&"));
        add({"key_file", "ssl_keyfile"}, encoded(tls.key_file, "&"));
        add({"server_name"}, encoded(tls.server_name, "&"));
        add({"pool_size", "socket_timeout", "family"}, random_.text("123", 0, 2));
        std::string text;
        for (const auto& setting : all) text += (text.empty() ? '?' : '&') + setting;
        return text;
    }

    Random& random_;
    const Location& at_;
    const bool escapes_freely_ = random_.one_in(2);
};

auto fields_of(const Location& at) {
    std::vector<std::pair<std::string, int>> servers;
    servers.reserve(at.endpoints.size());
    for (const auto& [host, port] : at.endpoints) servers.emplace_back(host, port);
    const TlsOptions tls = at.tls.value_or(TlsOptions{});
    return std::tuple{static_cast<int>(at.scheme), servers, at.database, at.tls && tls.verify,
                      std::vector{at.master_name, at.credentials.user, at.credentials.password,
                                  at.sentinel_credentials.user, at.sentinel_credentials.password,
                                  tls.ca_file, tls.cert_file, tls.key_file, tls.server_name}};
}

/// Adds, removes or replaces one byte, or cuts the end off.
std::string mistyped(Random& random, std::string url) {
    const std::size_t place = random.below(url.size() + 1);
    if (random.one_in(10)) return url.substr(0, place);
    const std::size_t removed = random.below(2);
    return url.replace(place, removed, random.bytes(1 - removed, 1));
}

bool is_usable(const Location& at) {
    const auto can_be_dialled = [&](const Endpoint& endpoint) {
        const auto& [host, port] = endpoint;
        if (host.empty() || host.find('\0') != std::string::npos) return false;
        return port == 0 ? host[0] == '/' && !at.tls : host.find_first_of("/@, ") == host.npos;
    };
    return !at.endpoints.empty() && (at.scheme != Scheme::single || at.endpoints.size() == 1) &&
           std::all_of(at.endpoints.begin(), at.endpoints.end(), can_be_dialled) &&
           at.master_name.empty() == (at.scheme != Scheme::sentinel) && at.database >= 0;
}

/// What messages and events would show of the URL: its label, or why it is refused.
std::string shown_of(const std::string& url) {
    try {
        const Location at = parse_url(url, {});
        EXPECT_TRUE(is_usable(at)) << testing::PrintToString(url);
        return at.label();
    } catch (const Error& error) {
        EXPECT_EQ(error.errc(), Errc::invalid_argument) << testing::PrintToString(url);
        return error.what();
    }
}

TEST(UrlProperties, ALocationIsReadBackHoweverItIsWritten) {
    Random random;
    for (int round = 0; round < 3000; ++round) {
        const Location written = random_location(random);
        const std::string url = UrlWriter{random, written}.write();
        Location read;
        ASSERT_NO_THROW(read = parse_url(url, {})) << testing::PrintToString(url);
        ASSERT_EQ(fields_of(read), fields_of(written)) << testing::PrintToString(url);
    }
}

TEST(UrlProperties, AMistypedOneIsUsableOrAnInvalidArgument) {
    Random random;
    for (int round = 0; round < 1000 && !HasFailure(); ++round) {
        std::string url = UrlWriter{random, random_location(random)}.write();
        for (int slips = 1; slips <= 4; ++slips) {
            url = mistyped(random, url);
            const std::string shown = shown_of(url);
            const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 127; };
            EXPECT_TRUE(std::none_of(shown.begin(), shown.end(), is_control)) << shown;
        }
    }
}

/// Every way to drop one of the URL's delimiters, to replace it, or to put another before it.
std::vector<std::string> slips_at_delimiters(const std::string& url) {
    const std::string delimiters = ":/?@&=,";
    std::vector<std::string> slips;
    for (std::size_t place = 0; place < url.size(); ++place) {
        if (delimiters.find(url[place]) == std::string::npos) continue;
        slips.push_back(std::string{url}.erase(place, 1));
        for (const char other : delimiters) {
            slips.push_back(std::string{url}.replace(place, 1, 1, other));
            slips.push_back(std::string{url}.insert(place, 1, other));
        }
    }
    return slips;
}

/// No parser can tell a password from a well-formed host or port. So each URL has one slip only,
/// and its password has no @ and starts with a letter.
void expect_no_slip_to_show(Credentials Location::*login) {
    Random random;
    for (int round = 0; round < 100; ++round) {
        Location at = random_location(random);
        if (login == &Location::sentinel_credentials && at.scheme != Scheme::sentinel) continue;
        // With a / for its colon, "unix://:password@/path" is a well-formed path.
        if (at.endpoints[0].port == 0) at.credentials.user += 'u';
        // No other part of a URL, and no message, has this mark.
        (at.*login).password = 'p' + random.text(":/?%&=,#[] a1", 0, 3) + "qjq";
        const std::string url = UrlWriter{random, at}.write();
        auto slips = slips_at_delimiters(url);
        for (int extra = 0; extra < 20; ++extra) slips.push_back(mistyped(random, url));
        for (const std::string& slip : slips) {
            const std::string shown = shown_of(slip);
            ASSERT_FALSE(contains(shown, "qjq"))
                << testing::PrintToString(slip) << " shows " << shown;
        }
    }
}

TEST(UrlProperties, AMistypedOneNeverShowsThePassword) {
    expect_no_slip_to_show(&Location::credentials);
}

TEST(UrlProperties, AMistypedOneNeverShowsTheSentinelsPassword) {
    expect_no_slip_to_show(&Location::sentinel_credentials);
}

}  // namespace
}  // namespace redlock::detail::property
