#include <algorithm>

#include <redlock/client.hpp>

#include "deployment/sentinel.hpp"
#include "ops/diagnosis_rules.hpp"
#include "ops/probe.hpp"
#include "redis/server_error.hpp"

namespace redlock {

using namespace detail;

namespace {

bool is_denied(const Reply& reply) { return reply.is_error() && starts_with(reply.text, "NOPERM"); }

bool is_refused(const Reply& reply) {
    return is_denied(reply) || (reply.is_error() && says_unknown_command(reply.text));
}

/// Learns about one master, and leaves nothing on it.
class Examiner {
public:
    Examiner(Core& core, const Question& greeting, Examination& result)
        : core_{core},
          greeting_{greeting},
          result_{result},
          probe_{make_probe(core, greeting.route, *greeting.master, Purpose::other)} {}

    void examine() {
        if (result_.scripts_only) return try_scripts();
        for (int sample = 0; sample < 3 && !result_.failure; ++sample) read_clock();
        if (!result_.failure) read_settings();
        if (!result_.failure) try_scripts();
        if (!result_.failure) try_other_commands();
        if (!result_.failure) try_channels();
    }

private:
    /// An error reply is returned like any other. A failure with no reply ends the examination.
    std::vector<Reply> ask(const std::vector<RequestPtr>& requests) {
        std::vector<Question> questions;
        questions.reserve(requests.size());
        for (const RequestPtr& request : requests) {
            questions.push_back({request, greeting_.route, greeting_.master});
        }
        return replies_to(questions);
    }

    std::vector<Reply> replies_to(const std::vector<Question>& questions) {
        std::vector<Reply> replies;
        for (Outcome& outcome : ask_all(core_, questions)) {
            if (outcome.failure && !outcome.reply.is_error()) result_.failure = outcome.failure;
            replies.push_back(std::move(outcome.reply));
        }
        return replies;
    }

    // The quickest of several samples has the least doubt about when the server read its clock.
    void read_clock() {
        const Time sent = core_.reactor().now();
        const Reply time = ask({command({"TIME"})}).front();
        const Duration round_trip = core_.reactor().now() - sent;
        if (round_trip >= result_.round_trip) return;
        result_.round_trip = round_trip;
        const auto seconds = to_integer(time[0].text);
        const auto microseconds = to_integer(time[1].text);
        if (!seconds || !microseconds) return;
        const auto bounded = [](std::int64_t n) {
            return std::clamp<std::int64_t>(n, 0, UINT32_MAX);
        };
        const Millis theirs{bounded(*seconds) * 1000 + bounded(*microseconds) / 1000};
        result_.skew =
            theirs - core_.reactor().wall_clock() + std::chrono::floor<Millis>(round_trip / 2);
    }

    void read_settings() {
        const auto replies = ask({command({"INFO"}), command({"CONFIG", "GET", "appendfsync"}),
                                  command({"CONFIG", "GET", "no-appendfsync-on-rewrite"})});
        result_.info.details = replies[0].is_error() ? "" : replies[0].text;
        result_.sync_policy = replies[1][1].text;
        result_.pauses_syncing = replies[2][1].text == "yes";
    }

    void try_scripts() {
        const std::vector<Reply> replies = replies_to(probe_.questions);
        const std::vector<RefusedCommand> refused = refused_commands(replies[0]);
        for (const auto& [name, error] : refused) note_refusal(name, error);
        result_.nearly_full = !policy_if_nearly_full(replies.back()).empty();
        for (const Reply& reply : replies) {
            // A lock's script fails on a refused command too, which has been noted.
            if (!reply.is_error() || (!refused.empty() && !contains(reply.text, "evalsha")))
                continue;
            note_refusal(contains(reply.text, "evalsha") ? "evalsha" : "eval", reply.text);
        }
    }

    void note_refusal(const std::string& name, const std::string& error) {
        if (classify_error(error).code != Errc::auth) {
            if (result_.script_error.empty()) result_.failing_command = name;
            if (result_.script_error.empty()) result_.script_error = error;
            return;
        }
        const std::string rule = contains(error, "to access")
                                     ? '~' + printable(core_.options().key_prefix) + '*'
                                     : '+' + name;
        std::vector<std::string>& rules = result_.missing_rights;
        if (std::find(rules.begin(), rules.end(), rule) == rules.end()) rules.push_back(rule);
    }

    // Redis checks rights before it looks at the slot or the values.
    void try_other_commands() {
        if (core_.options().min_replicas > 0) {
            const Reply reply = ask({command({"WAIT", "0", "1"})}).front();
            if (is_refused(reply)) note_refusal("wait", reply.text);
        }
        for (const std::string name : {"hgetall", "hlen", "strlen", "type", "scan"}) {
            if (result_.failure) return;
            const Reply reply = ask({command({name, probe_.key})}).front();
            if (is_refused(reply) && !contains(reply.text, "to access")) {
                result_.missing_inspection_rights.push_back('+' + name);
            }
        }
    }

    void try_channels() {
        const auto note = [this](const std::string& name, const Outcome& outcome) {
            // A prefix with a hash tag puts every channel on one master.
            if (!outcome.failure || starts_with(outcome.reply.text, "MOVED")) return;
            if (is_denied(outcome.reply)) {
                result_.may_use_channels = false;
            } else {
                result_.wake_error = name + " fails (" + outcome.failure->message + ')';
            }
        };
        const auto try_joining = [this](std::string_view name) {
            return try_subscribing(core_, greeting_.route, result_.endpoint,
                                   command({name, probe_.channel}));
        };
        // Try sharded channels first and fall back if the server lacks them, as `Subscriber` and
        // the scripts do.
        bool sharded = core_.deployment().is_cluster();
        Outcome joined = sharded ? try_joining("SSUBSCRIBE") : Outcome{};
        sharded = sharded && !says_unknown_command(joined.reply.text);
        if (!sharded) joined = try_joining("SUBSCRIBE");
        const std::string publish = sharded ? "SPUBLISH" : "PUBLISH";
        note(publish, ask_all(core_, {{command({publish, probe_.channel, ""}), greeting_.route,
                                       greeting_.master}})[0]);
        note(sharded ? "SSUBSCRIBE" : "SUBSCRIBE", joined);
        if (sharded || !core_.deployment().has_one_order()) return;
        result_.may_count_subscribers =
            !is_denied(ask({command({"PUBSUB", "NUMSUB", probe_.channel})}).front());
    }

    Core& core_;
    const Question& greeting_;  // Says which server.
    Examination& result_;
    const Probe probe_;
};

Examination examine(Core& core, const Question& greeting, const Outcome& answer) {
    Examination result;
    const Location& location = core.deployment().location(greeting.route);
    core.await([&](auto done) {
        const Connection& link =
            core.deployment().route(greeting.route).node_at(*greeting.master).link();
        result.endpoint = link.endpoint();
        result.info = link.server();
        done();
    });
    result.scripts_only = sends_scripts_only(location, core.options());
    result.label = result.endpoint.host.empty() ? location.label() : result.endpoint.label();
    if (answer.failure && answer.failure->cause != Cause::withheld && !is_refused(answer.reply)) {
        result.failure = answer.failure;
    } else {
        Examiner{core, greeting, result}.examine();
    }
    return result;
}

/// `masters` says which servers of a Cluster to ask.
FailureDetection read_failure_detection(Core& core, std::vector<Question> masters) {
    const Location& location = core.deployment().location(0);
    FailureDetection detection{location.scheme == Location::Scheme::sentinel};
    const auto note = [&detection](std::string_view timeout) {
        if (const auto ms = to_integer(timeout)) {
            detection.timeouts.emplace_back(std::clamp<std::int64_t>(*ms, 0, UINT32_MAX));
        }
    };
    if (detection.by_sentinels) {
        const RequestPtr request = command({"SENTINEL", "master", location.master_name});
        for (const Outcome& answer : ask_sentinels(core, request)) {
            note(field_of(answer.reply, "down-after-milliseconds"));
        }
        return detection;
    }
    for (Question& each : masters)
        each.request = command({"CONFIG", "GET", "cluster-node-timeout"});
    for (const Outcome& answer : ask_all(core, masters)) note(answer.reply[1].text);
    return detection;
}

}  // namespace

std::vector<Finding> Client::diagnose() const {
    Deployment& deployment = core_->deployment();
    const std::vector<Masters> masters = find_masters(*core_);
    std::vector<Examination> servers;
    std::vector<Question> greetings;
    for (std::size_t route = 0; route < masters.size(); ++route) {
        if (const auto& failure = masters[route].failure) {
            Examination& unreached = servers.emplace_back();
            unreached.label = deployment.location(route).label();
            unreached.failure = failure;
        }
        for (const Endpoint& master : masters[route].endpoints) {
            greetings.push_back({command({"TIME"}), route, master});
        }
    }
    // All at once, so that silent servers cost one timeout together.
    const std::vector<Outcome> answers = ask_all(*core_, greetings);
    std::vector<Question> reached;
    for (std::size_t i = 0; i < greetings.size(); ++i) {
        servers.push_back(examine(*core_, greetings[i], answers[i]));
        if (!servers.back().failure) reached.push_back(greetings[i]);
    }
    const ClientOptions& options = core_->options();
    std::vector<Finding> findings =
        judge(servers, {options.key_prefix, options.min_replicas, !deployment.has_one_order(),
                        deployment.restart_guard(), deployment.fails_over(), options.grace,
                        options.allow_eviction});
    if (deployment.fails_over() && !reached.empty()) {
        findings.push_back(judge_failover(read_failure_detection(*core_, std::move(reached))));
    }
    return findings;
}

}  // namespace redlock
