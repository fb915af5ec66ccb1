#include "ops/inquiry.hpp"

#include "deployment/slot.hpp"

namespace redlock::detail {
namespace {

/// Calls `start(index, done)` for each index, and blocks until each has called its `done`.
template <class Answer, class Start>
std::vector<Answer> gather(Core& core, std::size_t count, Start start) {
    core.check_process();
    std::vector<Answer> answers(count);
    if (count == 0) return answers;
    std::size_t missing = count;
    core.await([&](auto wake) {
        for (std::size_t index = 0; index < count; ++index) {
            start(index, [&, index, wake](Answer answer) {
                answers[index] = std::move(answer);
                if (--missing == 0) wake();
            });
        }
    });
    return answers;
}

void send(Deployment& deployment, const Question& question, Handler handler) {
    Route& route = deployment.route(question.route);
    if (question.master) {
        return route.node_at(*question.master).send(question.request, std::move(handler));
    }
    route.send(question.request, std::move(handler));
}

}  // namespace

std::shared_ptr<Request> operator_call(Deployment& deployment, const Script& script,
                                       std::string_view name) {
    const std::string& prefix = deployment.context().options.key_prefix;
    const std::string key = prefix + std::string{name};
    const std::uint16_t slot = slot_of(key);
    const Keys keys{deployment, prefix, name, slot};
    auto request = std::make_shared<Request>(
        Request{script, {key, keys.queue(), keys.waiters(), keys.tokens()}, {keys.channel_stem()}});
    request->slot = slot;
    request->first_key_suffices = true;
    return request;
}

std::vector<Masters> find_masters(Core& core) {
    Deployment& deployment = core.deployment();
    return gather<Masters>(core, deployment.size(), [&](std::size_t route, const auto& done) {
        deployment.route(route).find_masters(
            [done](std::vector<Endpoint> endpoints, std::optional<Failure> failure) {
                done({std::move(endpoints), std::move(failure)});
            });
    });
}

std::vector<Outcome> ask_all(Core& core, const std::vector<Question>& questions) {
    Deployment& deployment = core.deployment();
    return gather<Outcome>(core, questions.size(), [&](std::size_t index, const Handler& done) {
        const Question& question = questions[index];
        send(deployment, question, [&deployment, &question, done](Outcome outcome) {
            const bool again =
                question.repeatable && outcome.failure && outcome.failure->retry_at_once;
            again ? send(deployment, question, done) : done(std::move(outcome));
        });
    });
}

void prepare_gates(Core& core, const std::vector<Masters>& masters) {
    std::vector<std::pair<std::size_t, Endpoint>> all;
    for (std::size_t route = 0; route < masters.size(); ++route) {
        for (const Endpoint& master : masters[route].endpoints) all.emplace_back(route, master);
    }
    gather<Outcome>(core, all.size(), [&](std::size_t index, const Handler& done) {
        core.deployment().route(all[index].first).node_at(all[index].second).gate().prepare(done);
    });
}

void announce_forced_release(Core& core, const std::vector<std::size_t>& routes,
                             std::uint16_t slot) {
    gather<Outcome>(core, routes.size(), [&](std::size_t index, const Handler& done) {
        Gate* const gate = core.deployment().gate(routes[index], slot);
        gate != nullptr ? gate->announce_forced_release(done) : done({});
    });
}

}  // namespace redlock::detail
