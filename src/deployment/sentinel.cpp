#include "deployment/sentinel.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

constexpr Duration calm_interval = 1s;
constexpr Duration troubled_interval = 200ms;
/// Between questions for the other sentinels, and the same once an ACL has denied one.
constexpr Duration peers_interval = 2s;
constexpr Duration denied_peers_interval = 10min;
constexpr std::size_t most_sentinels = 128;
/// A sentinel that failed is avoided for so many times as long as its failure took.
constexpr int avoidance = 15;

/// One field of what a sentinel says of a peer.
std::string_view field_of(const Reply& peer, std::string_view name) {
    for (std::size_t i = 0; i < peer.items.size(); i += 2) {
        if (peer[i].text == name) return peer[i + 1].text;
    }
    return {};
}

std::optional<Endpoint> endpoint_of(const Reply& peer) {
    return tcp_endpoint(field_of(peer, "ip"), to_integer(field_of(peer, "port")));
}

void add_sentinel(std::vector<KnownSentinel>& known, const Endpoint& endpoint) {
    const auto same = [&](const KnownSentinel& each) { return each.endpoint == endpoint; };
    if (known.size() < most_sentinels && std::none_of(known.begin(), known.end(), same)) {
        known.push_back({endpoint});
    }
}

}  // namespace

Sentinel::Sentinel(Context& context, Location& location)
    : Single{context, location},
      dialling_{sentinel_dialling()},
      questions_{context.runtime, dialling_},
      switches_{context.runtime, dialling_,
                [this](const std::string& /*channel*/, const std::string& message) {
                    if (!message.empty()) ask();
                }},
      next_question_{Timer::calling<&Sentinel::ask>(context.runtime, this)} {
    for (const Endpoint& seed : location.endpoints) add_sentinel(location.sentinels, seed);
}

Dialling Sentinel::sentinel_dialling() {
    Dialling dialling = dialling_for(context_, location());
    dialling.credentials = location().sentinel_credentials;
    dialling.credentials_provider = nullptr;
    dialling.database = 0;
    dialling.locate = [this](const Dialling::Located& located) {
        located(location().sentinels.front().endpoint, std::nullopt);
    };
    dialling.admit = [this](const ServerInfo& server, const Endpoint& endpoint) {
        return check_mode(Location::Scheme::sentinel, location(), server, endpoint);
    };
    return dialling;
}

void Sentinel::locate(const Dialling::Located& located) {
    if (master_) return located(*master_, std::nullopt);
    waiting_.push_back(located);
    if (!asking_) ask();
}

void Sentinel::on_state(const std::optional<Failure>& failure) {
    Single::on_state(failure);
    if (failure && master_) next_question_.set_by(context_.runtime.now() + troubled_interval);
}

void Sentinel::ask() {
    ask_again_ = asking_;
    if (std::exchange(asking_, true)) return;
    asked_at_ = context_.runtime.now();
    // First, because the other answer may make the client leave this sentinel.
    if (asked_at_ >= ask_for_peers_at_) {
        questions_.send(command({"SENTINEL", "sentinels", location().master_name}),
                        [this](const Outcome& outcome) { on_peers(outcome); });
    }
    questions_.send(command({"SENTINEL", "get-master-addr-by-name", location().master_name}),
                    [this](const Outcome& outcome) { on_answer(outcome); });
}

void Sentinel::on_answer(const Outcome& outcome) {
    asking_ = false;
    const auto named = tcp_endpoint(outcome.reply[0].text, to_integer(outcome.reply[1].text));
    if (named) {
        failures_ = 0;
        location().sentinels.front().avoided_until = {};
        const bool switched = master_ && !(*master_ == *named);
        master_ = named;
        if (switched) {
            node_.reset({Errc::unavailable, "the master has moved to " + named->label(),
                         Effect::unknown, true});
        } else if (trouble()) {
            move_on();  // This sentinel may be cut off from the others, and behind the times.
        }
        switches_.listen("+switch-master", false);
        return finish(std::nullopt);
    }

    if (!worst_ || !worst_->fatal()) {
        worst_ = outcome.failure.value_or(
            Failure{Errc::misconfigured, "the sentinel at " + questions_.endpoint().label() +
                                             " knows no master named " +
                                             quote(location().master_name) + "; check the URL"});
        if (worst_->code == Errc::auth) worst_->message += " in sentinel_credentials";
    }
    const Time now = context_.runtime.now();
    location().sentinels.front().avoided_until = now + avoidance * (now - asked_at_);
    const bool all_failed = ++failures_ >= location().sentinels.size();
    if (all_failed) failures_ = 0;
    move_on();
    if (!all_failed) return ask();
    finish(Failure{worst_->code, "no sentinel named the master. " + worst_->message});
}

// Sentinels go on listing a dead peer, whose address may pass to a stranger, so one that is down is
// not added. But it is kept if known: it may be the sentinel in use that is cut off.
void Sentinel::on_peers(const Outcome& outcome) {
    if (outcome.failure && !outcome.reply.is_error()) return;
    const bool denied = starts_with(outcome.reply.text, "NOPERM");
    ask_for_peers_at_ = context_.runtime.now() + (denied ? denied_peers_interval : peers_interval);
    if (outcome.reply.items.empty()) return;

    std::vector<KnownSentinel>& known = location().sentinels;
    std::vector<Endpoint> listed = location().endpoints;
    for (const Reply& peer : outcome.reply.items) {
        if (const auto endpoint = endpoint_of(peer)) {
            listed.push_back(*endpoint);
            if (!contains(field_of(peer, "flags"), "s_down")) add_sentinel(known, *endpoint);
        }
    }
    const auto is_gone = [&](const KnownSentinel& each) {
        return std::find(listed.begin(), listed.end(), each.endpoint) == listed.end();
    };
    known.erase(std::remove_if(known.begin() + 1, known.end(), is_gone), known.end());
}

// The one in use goes to the back, behind any others that have failed the question under way.
void Sentinel::move_on() {
    std::vector<KnownSentinel>& known = location().sentinels;
    std::rotate(known.begin(), known.begin() + 1, known.end());
    const auto sooner = [now = context_.runtime.now()](const auto& a, const auto& b) {
        return std::max(a.avoided_until, now) < std::max(b.avoided_until, now);
    };
    const auto untried_end = known.end() - static_cast<std::ptrdiff_t>(failures_);
    const auto next = std::min_element(known.begin(), untried_end, sooner);
    std::rotate(known.begin(), next, next + 1);

    const Failure why{Errc::unavailable, "moving to the next sentinel"};
    questions_.reset(why);
    switches_.reset(why);
}

void Sentinel::finish(const std::optional<Failure>& failure) {
    worst_.reset();
    // With every sentinel away, the last known master stays in use.
    if (master_) {
        const Duration pause = trouble() ? troubled_interval : calm_interval;
        next_question_.set(context_.runtime.now() +
                           (std::exchange(ask_again_, false) ? 0s : pause));
    }
    for (const auto& located : std::exchange(waiting_, {})) {
        located(master_.value_or(Endpoint{}), failure);
    }
}

}  // namespace redlock::detail
