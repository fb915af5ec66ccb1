#include "ops/probe.hpp"

#include <algorithm>

#include "deployment/keys.hpp"
#include "deployment/sentinel.hpp"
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

struct Trial {
    Dialling dialling{};
    std::optional<Connection> connection{};
    std::optional<Outcome> answer{};
};

// A task owns the trial. So its connection is not destroyed from one of its own handlers, and it
// goes with the other tasks if memory runs out.
void when_answered(Runtime& runtime, const std::shared_ptr<Trial>& trial, const Handler& done) {
    if (trial->answer) return done(*trial->answer);
    runtime.after(1ms, [&runtime, trial, done] { when_answered(runtime, trial, done); });
}

/// Asks on a connection of its own, which it then closes.
void ask_aside(Runtime& runtime, Dialling dialling, const Endpoint& server, RequestPtr request,
               const Handler& done) {
    const auto trial = std::make_shared<Trial>();
    trial->dialling = std::move(dialling);
    trial->dialling.locate = [server](const auto& located) { located(server, std::nullopt); };
    trial->dialling.admit = [](const auto&, const auto&) { return std::optional<Failure>{}; };
    trial->connection.emplace(runtime, trial->dialling)
        .send(std::move(request),
              [&answer = trial->answer](Outcome outcome) { answer = std::move(outcome); });
    when_answered(runtime, trial, done);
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
    const auto memory = std::make_shared<Request>(scripts::memory_report, Request::Words{probe.key},
                                                  Request::Words{});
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
        ask_aside(context.runtime, dialling_for(context, core.deployment().route(route).location()),
                  server, std::move(request), [&result, wake](Outcome outcome) {
                      result = std::move(outcome);
                      wake();
                  });
    });
    return result;
}

std::vector<Outcome> ask_sentinels(Core& core, const RequestPtr& request) {
    std::vector<Outcome> outcomes;
    core.await([&](auto wake) {
        Context& context = core.deployment().context();
        Location& location = core.deployment().route(0).location();
        std::vector<Endpoint> all = location.endpoints;
        for (const Endpoint& listed : location.sentinels) {
            if (std::find(all.begin(), all.end(), listed) == all.end()) all.push_back(listed);
        }
        for (const Endpoint& sentinel : all) {
            ask_aside(context.runtime, sentinel_dialling_for(context, location), sentinel, request,
                      [&outcomes, wake, count = all.size()](Outcome outcome) {
                          outcomes.push_back(std::move(outcome));
                          if (outcomes.size() == count) wake();
                      });
        }
    });
    return outcomes;
}

}  // namespace redlock::detail
