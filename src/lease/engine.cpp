#include "lease/engine.hpp"

namespace redlock::detail {

Engine::Engine(Deployment& deployment, Identity identity,
               const std::shared_ptr<LeaseCommons>& commons)
    : EngineParts{deployment, std::move(identity), commons} {
    Context& context = deployment.context();
    context.on_event = [notifier = commons->notifier](Event event) {
        notifier->report(std::move(event));
    };
    context.on_message = [this](const auto& channel, const auto& text) {
        on_message(channel, text);
    };
    context.on_doubt = [this](const Gate& gate) {
        holds.check_behind(gate);
        session.recent_releases.repeat_behind(gate);
    };
    context.holds_any = [this] { return holds.any(); };
    context.has_stake = [this] { return holds.any() || session.recent_releases.any(); };
}

// docs/key-format.md lists the messages.
void Engine::on_message(const std::string& channel, std::string_view message) {
    if (starts_with(message, "?")) return queues.ask_pools(message.substr(1));
    if (starts_with(message, "=")) {
        const std::optional<HandOver> grant = read_hand_over(session.identity, message.substr(1));
        if (LocalQueue* queue = grant ? queues.find(grant->place) : nullptr)
            queue->hand_over(*grant);
    } else if (const std::optional<Place> place = place_of(session.identity, message)) {
        if (LocalQueue* queue = queues.find(*place)) queue->wake(place->number);
    } else if (message != ".") {
        session.switchboard.announce(channel);
    }
}

void Engine::close() {
    session.closed = true;
    while (!tickets.empty()) tickets.front().cancel(client_closed());
    queues.mark_all();
}

void Engine::drop_requests() noexcept {
    session.runtime().drop_tasks();
    session.deployment.reset();
    session.releases = {};
}

void Engine::recover() noexcept {
    drop_requests();
    try {
        // If memory is back already, what nobody will use is released. Otherwise it expires.
        queues.clear_each();
        for (Ticket& ticket : tickets) ticket.release_all();
    } catch (const std::bad_alloc&) {
        drop_requests();
    }
    queues.destroy_all();
    while (!tickets.empty()) tickets.front().abort();
    holds.recover();
}

}  // namespace redlock::detail
