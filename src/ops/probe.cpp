#include "ops/probe.hpp"

#include "deployment/keys.hpp"
#include "deployment/slot.hpp"
#include "locks/kinds.hpp"
#include "locks/scripts.hpp"

namespace redlock::detail {
namespace {

/// A slot that the master serves.
std::uint16_t slot_at(Route& route, const Endpoint& master) {
    if (route.location().scheme != Location::Scheme::cluster) return 0;
    const Node* node = &route.node_at(master);
    for (std::uint16_t slot = 0; slot < slot_count; ++slot) {
        if (route.node_for(slot) == node) return slot;
    }
    return 0;
}

struct TrialSubscription {
    Dialling dialling{};
    std::optional<Connection> connection{};
    std::optional<Outcome> answer{};
};

// A task owns the trial. So its connection is not destroyed from one of its own handlers, and it
// goes with the other tasks if memory runs out.
void when_answered(Runtime& runtime, const std::shared_ptr<TrialSubscription>& trial,
                   const Handler& done) {
    if (trial->answer) return done(*trial->answer);
    runtime.after(1ms, [&runtime, trial, done] { when_answered(runtime, trial, done); });
}

}  // namespace

Probe make_probe(Core& core, std::size_t route, const Endpoint& master, Purpose purpose) {
    Deployment& deployment = core.deployment();
    std::uint16_t slot = 0;
    core.await([&](auto done) {
        slot = slot_at(deployment.route(route), master);
        done();
    });
    const std::string stem =
        core.options().key_prefix + std::string{marker} + '{' + std::to_string(tag_of(slot)) + '}';
    Probe probe{stem + "probe", stem + "wake:probe"};

    const auto commands =
        std::make_shared<Request>(Request::Words{"EVAL", probe_script, "1", probe.key});
    commands->purpose = purpose;
    const auto renewal =
        std::make_shared<Request>(mutex_spec({}).kind->scripts.renew, Request::Words{probe.key},
                                  Request::Words{"nobody", "", "1"});
    const auto memory =
        std::make_shared<Request>(scripts::memory, Request::Words{probe.key}, Request::Words{});
    // A prefix with a hash tag of its own puts every key on one master, so the route chooses.
    commands->slot = renewal->slot = memory->slot = slot_of(probe.key);
    probe.questions = {{commands, route}, {renewal, route}, {renewal, route}, {memory, route}};
    return probe;
}

std::vector<RefusedCommand> refused_commands(const Reply& reply) {
    std::vector<RefusedCommand> refused;
    for (std::size_t i = 1; i + 1 < reply.items.size(); i += 2) {
        refused.push_back({printable(reply[i].text), reply[i + 1].text});
    }
    return refused;
}

Outcome try_subscribing(Core& core, std::size_t route, const Endpoint& server, RequestPtr request) {
    Outcome result;
    core.await([&](auto wake) {
        Context& context = core.deployment().context();
        const auto trial = std::make_shared<TrialSubscription>();
        trial->dialling = dialling_for(context, core.deployment().route(route).location());
        trial->dialling.locate = [server](const auto& located) { located(server, std::nullopt); };
        trial->dialling.admit = [](const auto&, const auto&) { return std::optional<Failure>{}; };
        trial->connection.emplace(context.runtime, trial->dialling)
            .send(std::move(request),
                  [&answer = trial->answer](Outcome outcome) { answer = std::move(outcome); });
        when_answered(context.runtime, trial, [&result, wake](Outcome outcome) {
            result = std::move(outcome);
            wake();
        });
    });
    return result;
}

}  // namespace redlock::detail
