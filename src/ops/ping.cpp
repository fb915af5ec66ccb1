#include "client/access.hpp"
#include "deployment/vote.hpp"
#include "ops/diagnosis_rules.hpp"
#include "ops/probe.hpp"
#include "redis/server_error.hpp"

namespace redlock {

using namespace detail;

namespace {

/// What would keep the master from granting a lock, judged by its answer to a probe. Empty if
/// nothing would.
std::optional<Failure> obstacle_to_locking(Core& core, std::size_t route, const Endpoint& master,
                                           const Outcome& answer) {
    std::optional<std::string> too_old;
    std::string server;
    core.await([&](auto done) {
        const Connection& link = core.deployment().route(route).node_at(master).link();
        too_old = version_complaint(link.server());
        server = "Redis at " + link.endpoint().label() + ": ";
        done();
    });
    if (answer.failure && !answer.reply.is_error()) return answer.failure;
    if (too_old) return Failure{Errc::misconfigured, server + *too_old + "; upgrade it"};
    const std::string_view policy = policy_if_nearly_full(answer.reply);
    if (!policy.empty() && !core.options().allow_eviction) {
        return Failure{Errc::server, server + evicting(policy).message};
    }
    const std::vector<RefusedCommand> refused = refused_commands(answer.reply);
    if (refused.empty()) return answer.failure;
    Failure failure = classify_error(refused[0].error);
    failure.message =
        server + "a script cannot run " + quote(refused[0].name) + ", as " + failure.message;
    return failure;
}

}  // namespace

void Client::ping() const {
    std::vector<Masters> masters = find_masters(*core_);
    const Purpose purpose = core_->options().min_replicas > 0 ? Purpose::grant : Purpose::other;
    Votes votes(masters.size(), Vote{Vote::Say::yes});
    std::vector<Question> questions;
    std::vector<Endpoint> asked;
    for (std::size_t route = 0; route < masters.size(); ++route) {
        if (const auto& failure = masters[route].failure) votes[route] = failed(*failure);
        for (const Endpoint& master : masters[route].endpoints) {
            for (const Question& question : make_probe(*core_, route, master, purpose).questions) {
                questions.push_back(question);
                asked.push_back(master);
            }
        }
    }

    const Time sent = core_->reactor().now();
    const Duration guard = core_->deployment().restart_guard();
    const std::vector<Outcome> answers = ask_all(*core_, questions);
    for (std::size_t i = 0; i < answers.size(); ++i) {
        const std::size_t route = questions[i].route;
        Vote& vote = votes[route];
        if (vote.say != Vote::Say::yes) continue;
        vote.young = guard > 0s && answers[i].server_started + guard + guard / 99 > sent;
        if (auto failure = obstacle_to_locking(*core_, route, asked[i], answers[i])) {
            vote = failed(std::move(*failure));
        }
    }
    for (const Vote& vote : votes) {
        if (vote.failure.fatal()) vote.failure.raise();
    }
    if (judge_grant(votes).result != Verdict::Result::yes) explain(votes).raise();

    for (std::size_t route = 0; route < masters.size(); ++route) {
        if (votes[route].say != Vote::Say::yes) masters[route] = {};
    }
    prepare_gates(*core_, masters);
}

}  // namespace redlock
