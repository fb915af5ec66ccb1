#include "redis/handshake.hpp"

#include <algorithm>

#include "io/text.hpp"
#include "redis/server_error.hpp"

namespace redlock::detail {

Failure not_redis() {
    return {Errc::protocol,
            "its answer is not that of a Redis server, or is too large; check the port, and "
            "whether the URL should start with rediss://"};
}

std::string_view ServerInfo::operator[](std::string_view field) const {
    const std::string heading = '\n' + std::string{field} + ':';
    const std::size_t found = details.find(heading);
    if (found == std::string::npos) return {};
    const std::string_view rest = std::string_view{details}.substr(found + heading.size());
    return rest.substr(0, rest.find_first_of("\r\n"));
}

std::optional<Duration> ServerInfo::uptime() const {
    const auto seconds = to_integer((*this)["uptime_in_seconds"]);
    if (!seconds) return std::nullopt;
    // Redis subtracts whole seconds, so its uptime can read 1 just after the start.
    return std::chrono::seconds{std::clamp<std::int64_t>(*seconds, 1, INT32_MAX) - 1};
}

Handshake::Handshake(const Credentials& credentials, int database, bool scripts_only,
                     std::string_view name) {
    if (!credentials.user.empty()) {
        add(Step::auth, {"AUTH", credentials.user, credentials.password});
    } else if (!credentials.password.empty()) {
        add(Step::auth, {"AUTH", credentials.password});
    }
    // HELLO tells the role even to a user who may not ask INFO or ROLE, and names the
    // connection of one who may not use CLIENT.
    if (!scripts_only) {
        name.empty() ? add(Step::hello, {"HELLO", "2"})
                     : add(Step::hello, {"HELLO", "2", "SETNAME", name});
    }
    if (database != 0) add(Step::select, {"SELECT", std::to_string(database)});
    // A proxy answers PING itself, which shows that it has taken the connection.
    scripts_only ? add(Step::ping, {"PING"}) : add(Step::info, {"INFO"});
}

void Handshake::add(Step step, Request::Words words) {
    steps_.push_back(step);
    Request{words}.encode(commands_, false);
}

std::optional<Failure> Handshake::read(const Reply& reply) {
    const Step step = steps_[next_++];
    if (reply.is_error()) return read_error(step, reply.text);
    if (reply.type != (step == Step::hello ? Reply::Type::array : Reply::Type::text)) {
        return not_redis();
    }
    for (std::size_t i = 0; i < reply.items.size(); i += 2) {
        const std::string& field = reply[i].text;
        const std::string& value = reply[i + 1].text;
        if (field == "mode") server_.mode = value;
        if (field == "role") server_.replica = value != "master";
    }
    if (step == Step::info) {
        server_.details = reply.text;
        server_.replica = server_.replica || server_["role"] == "slave";
    }
    return std::nullopt;
}

std::optional<Failure> Handshake::read_error(Step step, const std::string& error) {
    Failure failure = classify_error(error);
    if (!failure.fatal() || starts_with(error, "DENIED")) return failure;
    switch (step) {
        case Step::auth:
            // The server's own words are left out: they can quote the password.
            return Failure{Errc::auth, contains(error, "without any password")
                                           ? "it has no password set; leave the password out"
                                           : "the login was refused; check the user and password"};
        case Step::select:
            if (failure.code == Errc::auth) return failure;
            wrong_database_ =
                Failure{Errc::invalid_argument,
                        "cannot select the database (" + printable(error) + "); check the URL"};
            return std::nullopt;
        default:
            // Proxies and ACLs withhold HELLO and INFO. Locks work without them.
            if (failure.code == Errc::auth && !starts_with(error, "NOPERM")) return failure;
            return std::nullopt;
    }
}

}  // namespace redlock::detail
