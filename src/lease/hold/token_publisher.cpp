#include "lease/hold/token_publisher.hpp"

#include "deployment/scripts.hpp"
#include "io/text.hpp"
#include "text/concatenate.hpp"

namespace redlock::detail {
namespace {

/// How often the holds are looked at, and how old a lease must be by then.
constexpr Duration publishing_interval = 500ms;
/// Each entry costs a command at each renewal, so beyond these only the urgent are published.
constexpr std::size_t most_published = 1000;

}  // namespace

void TokenPublisher::on_grant(const LeaseState& lease) {
    timer_.set_by(lease.granted_at + publishing_interval);
    if (lease.spec->options.note.empty() && !lease.spec->election) return;
    for (const auto& hold : lease.holds) add(*hold, lease.token);
}

void TokenPublisher::withdraw(const LeaseState& lease) {
    if (entries_.empty()) return;
    for (const auto& hold : lease.holds) {
        if (const auto found = entries_.find(hold.get()); found != entries_.end()) remove(found);
    }
}

void TokenPublisher::leave_for_takeover(const LeaseState& lease) {
    if (lease.spec->options.note.empty()) return withdraw(lease);
    for (const auto& hold : lease.holds) {
        const auto entry = entries_.extract(hold.get());
        if (entry) send(entry.mapped(), lease.spec->options.lease);
    }
}

void TokenPublisher::on_timer() {
    const Time now = session_.now();
    timer_.set(now + publishing_interval);
    for (auto next = entries_.begin(); next != entries_.end();) {
        Entry& entry = next->second;
        const Hold& hold = *entry.hold;
        if (hold.user() == nullptr) {
            next = remove(next);
            continue;
        }
        if (hold.deadline() != entry.deadline || hold.record()->life_on(0) != entry.life)
            write(entry);
        ++next;
    }
    bool any_young = false;
    for (Hold& hold : holds_) {
        if (entries_.size() >= most_published) break;
        const LeaseState* const user = hold.user();
        if (user == nullptr || user->granted_at == never) continue;
        const bool young = now < user->granted_at + publishing_interval;
        if (!young) add(hold, user->token);
        any_young = any_young || young;
    }
    if (entries_.empty() && !any_young) timer_.cancel();
}

void TokenPublisher::add(Hold& hold, std::uint64_t token) {
    const auto [position, added] =
        entries_.try_emplace(&hold, Entry{hold.shared_from_this(), token});
    if (added) write(position->second);
}

// It outlasts the hold by enough to be written again after a renewal at the last moment.
void TokenPublisher::write(Entry& entry) {
    entry.deadline = entry.hold->deadline();
    entry.life = entry.hold->record()->life_on(0);
    send(entry, std::max<Duration>(entry.deadline - session_.now(), 0s) + 2 * publishing_interval);
}

TokenPublisher::Entries::iterator TokenPublisher::remove(Entries::iterator position) {
    const Entry entry = std::move(position->second);
    position = entries_.erase(position);
    send(entry, 0s);
    return position;
}

void TokenPublisher::send(const Entry& entry, Duration lifetime) {
    Deployment& deployment = session_.deployment;
    const LockSpec& spec = entry.hold->spec();
    const std::string owner = entry.hold->record()->id();
    std::string_view fields = owner;
    take_until(fields, ' ');
    const std::string member = concatenate(
        {take_until(fields, ' '), " ", std::to_string(entry.token), spec.election ? " term" : ""});
    const auto request = std::make_shared<Request>(
        Request{scripts::publish_token, {spec.key, keys_of(deployment, spec).tokens()}, {member}});
    if (lifetime > 0s) request->add(in_ms(lifetime));
    request->slot = spec.slot;
    request->first_key_suffices = true;

    const auto on_written = [this, hold = entry.hold.get()](const Outcome& outcome) {
        // A quorum's other servers make up for one that missed it.
        if (!outcome.failure || outcome.failure->fatal() || session_.deployment.size() > 1) return;
        if (const auto found = entries_.find(hold); found != entries_.end())
            found->second.deadline = {};
    };
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        const auto on_removed = [&deployment, server, request](const Outcome& outcome) {
            if (outcome.failure && outcome.failure->retry_at_once)
                deployment.route(server).send(request, [](const Outcome&) {});
        };
        deployment.route(server).send(request, lifetime > 0s ? Handler{on_written} : on_removed);
    }
}

}  // namespace redlock::detail
