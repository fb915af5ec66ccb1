#include "verification/sim/server.hpp"

#include <algorithm>

namespace redlock::sim {

Server::Server(World& world, std::string name, Clock clock, Duration uptime, bool denies_info)
    : world_{world}, name_{std::move(name)}, clock_{clock}, started_{-uptime} {
    if (!denies_info) store_.info = [this] { return info(); };
    store_.on_publish = [this](std::string_view channel, std::string_view message) {
        world_.note(name_, " publishes \"", message, "\" on ", channel);
        std::string wire;
        encode(array({text("message"), text(channel), text(message)}), wire);
        std::size_t receivers = 0;
        for (const auto& session : sessions_) {
            if (session->channel != channel) continue;
            session->publish(wire);
            ++receivers;
        }
        return receivers;
    };
    store_.count_subscribers = [this](std::string_view channel) {
        const auto listens = [channel](const auto& session) { return session->channel == channel; };
        return static_cast<std::size_t>(std::count_if(sessions_.begin(), sessions_.end(), listens));
    };
}

Store& Server::store() {
    store_.set_time(std::chrono::floor<std::chrono::microseconds>(clock()));
    return store_;
}

void Server::serve(Session& session, std::string_view bytes) {
    std::string wire;
    while (!bytes.empty()) encode(run(session, model::take_command(bytes)), wire);
    session.send(std::move(wire));
}

Reply Server::run(Session& session, const Words& command) {
    const std::string_view name = command[0];
    if (name == "EVAL" || name == "EVALSHA") return evaluate(session, command);
    world_.note(name_, " runs for ", session.client, ": ", name);
    if (name == "INFO") return store_.run(command);
    if (name == "HELLO") {
        return array({text("mode"), text("standalone"), text("role"), text("master")});
    }
    if (name == "SUBSCRIBE" && session.channel.empty()) {
        session.channel = command[1];
        return array({text("subscribe"), text(command[1]), integer(1)});
    }
    world_.fail("the simulated server lacks this use of ", name);
    return {};
}

Reply Server::evaluate(const Session& session, const Words& command) {
    const bool by_digest = command[0] == "EVALSHA";
    const std::vector<LockScript>& all = lock_scripts();
    const auto known = std::find_if(all.begin(), all.end(), [&](const LockScript& candidate) {
        return command[1] == (by_digest ? candidate.script.sha1 : candidate.script.source);
    });
    if (known == all.end() || (by_digest && scripts_.count(&*known) == 0)) {
        world_.note(name_, " tells ", session.client, " NOSCRIPT");
        return error("NOSCRIPT no such script");
    }
    scripts_.insert(&*known);
    check_pace();
    Reply reply = known->program.run(store(), command);
    const auto first_argument = command.begin() + 3 + to_integer(command[2]).value();
    const bool takes = contains(known->name, "acquire") || contains(known->name, "succeed") ||
                       contains(known->name, "reclaim");
    const bool granted = reply.items.empty() ? reply.integer > 1 : reply[0].integer == 1;
    const bool offers = contains(known->name, "acquire") && command.end() - first_argument > 5 &&
                        to_integer(first_argument[5]).value_or(0) > 0;
    const bool has_left = contains(known->name, "acquire") &&
                          world_.predecessors.count(std::string{*first_argument}) != 0;
    if ((session.given_up || has_left) && takes && (granted || offers))
        world_.granted_late.emplace(*first_argument);
    if (world_.tracing()) {
        Reply arguments = array({});
        std::transform(first_argument, command.end(), std::back_inserter(arguments.items), text);
        world_.note(name_, " runs for ", session.client, ": ", known->name, ' ', command[3], ' ',
                    show(arguments), " -> ", show(reply));
    }
    if (reply.is_error()) world_.fail(known->name, " failed: ", reply.text);
    if (!store_.unmodelled().empty()) world_.fail("the model lacks ", store_.unmodelled());
    return reply;
}

// A run has too few users to keep a server this busy.
void Server::check_pace() {
    if (world_.now() >= window_ends_) {
        window_ends_ = world_.now() + 100ms;
        calls_in_window_ = 0;
    }
    if (++calls_in_window_ > 300) world_.fail("busy loop: ", name_, " is flooded with calls");
}

// Like Redis, it gives the uptime as a difference of whole seconds.
std::string Server::info() const {
    using std::chrono::floor;
    using std::chrono::seconds;
    const seconds uptime =
        floor<seconds>(clock_.read(world_.now())) - floor<seconds>(clock_.read(started_));
    return "# Server\r\nrun_id:" + name_ + '@' + std::to_string(started_.count()) +
           "\r\nuptime_in_seconds:" + std::to_string(uptime.count()) + "\r\n";
}

void Server::crash() {
    world_.note(name_, " crashes");
    up_ = false;
    store_.load(snapshot_);
    scripts_.clear();
    for (const auto& session : std::exchange(sessions_, {})) session->orphan();
}

void Server::start() {
    world_.note(name_, " starts");
    up_ = true;
    started_ = world_.now();
}

}  // namespace redlock::sim
