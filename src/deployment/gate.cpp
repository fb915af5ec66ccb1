#include "deployment/gate.hpp"

#include "deployment/keys.hpp"

namespace redlock::detail {
namespace {

/// The argument of acquire.lua that says what to expect of the server, counted from 1, and the
/// status with which the script says that it found something else.
constexpr std::size_t expectation_argument = 9;
constexpr std::int64_t not_as_expected = -2;

/// The most checks that one acquire may cause.
constexpr int most_tries = 3;
/// The most commands that may wait for the check of a server that is failing.
constexpr std::size_t most_waiting_while_failing = 1024;
constexpr std::size_t longest_summaries = 8192;

/// After a server has reported that it is too full, acquires fail for this long without a new
/// check.
constexpr Duration fullness_memory = 100ms;
/// Reclaims within this time are announced together.
constexpr Duration reclaim_notice_delay = 50ms;
/// A client that has not checked the server for this long cannot tell that a life has only just
/// ended.
constexpr Duration recent_past = 30s;

bool is_local(const Endpoint& endpoint) {
    return endpoint.port == 0 || endpoint.host == "localhost" || endpoint.host == "::1" ||
           (starts_with(endpoint.host, "127.") &&
            endpoint.host.find_first_not_of("0123456789.") == std::string::npos);
}

/// The failure of a check, as that of a command which was never sent.
Outcome unsent(Outcome check) {
    check.failure->effect = Effect::none;
    return check;
}

}  // namespace

Gate::Gate(Context& context, const Location& location, Connection& link, Send send,
           Supervision supervision)
    : context_{context},
      location_{location},
      link_{link},
      send_{std::move(send)},
      own_slot_{std::move(supervision.own_slot)},
      tenure_{context, std::move(supervision.ask_deciders), [this] { on_timer(); }},
      timer_{Timer::calling<&Gate::on_timer>(context.runtime, this)} {}

bool Gate::hides_servers() const {
    return location_.scheme == Location::Scheme::single &&
           (link_.server().mode.empty() || location_.refuses_cross_slot);
}

// Lock scripts

void Gate::send(RequestPtr request, Handler handler) {
    switch (request->concern) {
        case Concern::none: return send_(std::move(request), std::move(handler), ScriptAs::needed);
        case Concern::view:
            tenure_.keep_fresh();
            return pass(request, std::move(handler), ScriptAs::needed, 0);
        case Concern::new_hold:
        case Concern::place:
        case Concern::new_token: return admit(std::move(request), std::move(handler), 0);
        case Concern::release:
            // One that only leaves a place must not overtake the acquire that takes it.
            if (request->purpose == Purpose::grant && !waiting_.empty()) {
                return check(nullptr, [this, request, tell = std::move(handler)](Outcome outcome) {
                    outcome.failure ? tell(unsent(std::move(outcome)))
                                    : pass(request, tell, ScriptAs::needed, 0);
                });
            }
            if (request->last_key_grants && (state_ != State::open || hides_servers())) {
                request = std::make_shared<Request>(request->without_last_key());
            }
            [[fallthrough]];
        case Concern::renewal: return pass(request, std::move(handler), ScriptAs::needed, 0);
        case Concern::reclaim:
            return tenure_.when_sure(existing_hold,
                                     [this, request, tell = std::move(handler)](bool sure) {
                                         sure ? pass(request, tell, ScriptAs::needed, 0)
                                              : tell({{}, unconfirmed(Effect::none)});
                                     });
    }
}

void Gate::admit(RequestPtr request, Handler handler, int tries) {
    const bool acquires = request->concern == Concern::new_hold;
    if (!last_was_busy_) tenure_.keep_fresh();
    if (own_slot_ && summaries_.empty()) doubt_after_silence();
    if (state_ == State::open && tries == 0) {
        if (!acquires) return pass(request, std::move(handler), ScriptAs::needed, 0);
        return pass(with_expectation(request), std::move(handler), acquire_form(), 0);
    }
    const Time now = context_.runtime.now();
    const bool full = acquires && is_full() && now < checked_at_ + fullness_memory;
    const bool fresh = now < checked_at_ + heartbeat_interval(context_.options.grace);
    if ((checked() && full) || (in_grace() && fresh)) {
        return context_.runtime.after(0s,
                                      [tell = std::move(handler), why = obstacle()] { tell(why); });
    }
    const Request* const about = request.get();
    check(about, [this, acquires, tries, script = std::move(request),
                  tell = std::move(handler)](Outcome outcome) {
        if (outcome.failure) return tell(unsent(std::move(outcome)));
        // A token for an existing hold needs no room, so a full server may give one.
        const bool open = state_ == State::open || (!acquires && checked() && !in_grace());
        if (!open) return tell(obstacle());
        // On a retry, send the source: behind a proxy, the check may have reached another server.
        const ScriptAs form = !acquires   ? ScriptAs::needed
                              : tries > 0 ? ScriptAs::source
                                          : acquire_form();
        pass(script, tell, form, tries);
    });
}

// A Cluster's node keeps its connections while it is demoted and promoted again. A client that was
// idle has missed that, and without INFO its acquire cannot see it.
void Gate::doubt_after_silence() {
    const Time now = context_.runtime.now();
    const Time last_used = std::max(checked_at_, std::exchange(admitted_at_, now));
    const Duration grace = context_.options.grace;
    if (state_ != State::open || grace == 0s || now < last_used + grace) return;
    state_ = State::unchecked;
    saw_this_link_ = false;
}

// A check covers only its own connection, and only if that leads to one server. In any other case
// the acquire goes by digest, so that a restarted server refuses it.
ScriptAs Gate::acquire_form() const {
    return hides_servers() || context_.options.min_replicas > 0 ? ScriptAs::digest : ScriptAs::once;
}

RequestPtr Gate::with_expectation(const RequestPtr& request) {
    if (summaries_.empty()) return request;
    const Time now = context_.runtime.now();
    const bool due = now >= compared_at_ + heartbeat_interval(context_.options.grace);
    const bool minds_eviction = !context_.options.allow_eviction;
    if (!due && (!minds_eviction || report_.eviction_policy.empty())) return request;
    if (due) compared_at_ = now;
    const char scope = !due ? 'e' : minds_eviction ? 'a' : 'l';
    return std::make_shared<Request>(
        request->with_argument(expectation_argument, scope + summaries_));
}

void Gate::pass(const RequestPtr& request, Handler handler, ScriptAs form, int tries) {
    auto on_reply = [this, request, tries, tell = std::move(handler)](Outcome outcome) mutable {
        const bool uncached = outcome.failure && outcome.failure->cause == Cause::no_script;
        const bool changed = !outcome.failure && outcome.reply.status() == not_as_expected;
        if (request->concern != Concern::new_hold || !(uncached || changed) ||
            tries == most_tries) {
            return count(*request, std::move(outcome), std::move(tell));
        }
        if (changed) state_ = State::unchecked;
        admit(std::make_shared<Request>(request->with_argument(expectation_argument, {})),
              std::move(tell), tries + 1);
    };
    send_(request, std::move(on_reply), form);
}

void Gate::count(const Request& request, Outcome outcome, Handler handler) {
    if (outcome.failure || request.concern == Concern::place) return handler(std::move(outcome));
    if (request.concern == Concern::view) {
        // Like a grant of a long lease, since no heartbeat may be counting the replicas.
        return count_if_sure(2 * context_.options.grace, std::move(outcome), std::move(handler));
    }
    const bool yes = outcome.reply.status() > 0;
    if (request.concern == Concern::new_hold) {
        last_was_busy_ = !yes;
        if (!yes) return handler(std::move(outcome));
        // The gate has closed since the acquire was sent, so the grant does not count.
        if (state_ != State::open) {
            Outcome refusal = obstacle();
            refusal.failure->effect = Effect::applied;
            return handler(std::move(refusal));
        }
        tenure_.keep_fresh();
    }
    if (yes && request.concern == Concern::reclaim && state_ != State::open) {
        reclaiming_ = true;
        timer_.set_by(context_.runtime.now() + reclaim_notice_delay);
    }

    const bool releases = request.concern == Concern::release;
    if (yes || (checked() && !hides_servers())) {
        const Duration lease = request.concern == Concern::new_hold ? request.lease : existing_hold;
        if (!releases) return count_if_sure(lease, std::move(outcome), std::move(handler));
        outcome.life = share_life();
        return handler(std::move(outcome));
    }
    // The key may be missing because the server has restarted. Check that first, so that the holder
    // can reclaim it.
    check(&request, [this, releases, no = std::move(outcome),
                     tell = std::move(handler)](Outcome checked) mutable {
        if (checked.failure) return tell(unsent(std::move(checked)));
        no.life = share_life();
        releases ? tell(std::move(no)) : count_if_sure(existing_hold, std::move(no), tell);
    });
}

void Gate::count_if_sure(Duration lease, Outcome outcome, Handler handler) {
    outcome.life = share_life();
    if (tenure_.sure(lease)) return handler(std::move(outcome));
    tenure_.when_sure(
        lease, [this, reply = std::move(outcome), tell = std::move(handler)](bool sure) {
            const Effect effect = reply.reply.status() > 0 ? Effect::applied : Effect::none;
            sure ? tell(reply) : tell({{}, unconfirmed(effect)});
        });
}

bool Gate::accepts_hand_over(Duration lease) {
    tenure_.keep_fresh();
    return state_ == State::open && tenure_.sure(lease);
}

Outcome Gate::obstacle() const {
    const Duration left = grace_ends_ - context_.runtime.now();
    Failure why{Errc::unavailable, "it may have restarted just now", Effect::none, true};
    if (checked() && is_full()) {
        why = evicting(report_.eviction_policy);
    } else if (checked() && left > 0s && report_.grace_left == 0s) {
        why = {Errc::unavailable,
               "it has just evicted keys, which may have been locks; free memory, raise maxmemory "
               "or set "
               "maxmemory-policy to noeviction. To take locks all the same, set allow_eviction"};
        why.lasts = left;
    } else if (checked() && left > 0s) {
        why = Failure::caused_by(report_.outage ? Cause::grace : Cause::first_grace,
                                 Errc::unavailable,
                                 "it may have forgotten its locks, and grants none for " +
                                     describe(left) + " more, while holders take theirs back");
        why.lasts = left;
    }
    return {{}, link_.named(std::move(why))};
}

Failure Gate::unconfirmed(Effect effect) const {
    Failure why = Failure::caused_by(
        Cause::unconfirmed, Errc::unavailable,
        std::string{"it may have been replaced, since neither its replicas nor most "} +
            (location_.scheme == Location::Scheme::sentinel ? "sentinels" : "masters") +
            " confirm it as the master; check them and the network" +
            (report_.summary.empty() ? ", and allow +info so that its replicas count" : ""));
    why.effect = effect;
    return link_.named(std::move(why));
}

// Checks

void Gate::heartbeat() {
    tenure_.ask_deciders();
    check(nullptr, nullptr);
}

// A client that takes only brief locks has no heartbeat, so it counts the replicas once a grace.
// Only a check that follows a confirmation records them.
void Gate::confirm_as_master(Time as_of) {
    tenure_.confirm(as_of);
    const bool due = compared_at_ > checked_at_ + context_.options.grace;
    if (state_ == State::open && due && tenure_.confirmed_by_deciders()) check(nullptr, nullptr);
}

void Gate::announce_forced_release(Handler done) {
    LifeCheck check = next_check(nullptr);
    check.forced = true;
    send_check(check, std::move(done));
}

void Gate::check(const Request* about, Handler then) {
    if (about != nullptr && link_.ready() && hides_servers()) {
        return send_check(next_check(about), std::move(then));
    }
    if (then && link_.failing() && waiting_.size() >= most_waiting_while_failing) {
        return context_.runtime.after(0s, [tell = std::move(then), why = link_.last_failure()] {
            tell({{}, why});
        });
    }
    if (then) waiting_.push_back(std::move(then));
    // Connect first, because the arguments of life.lua depend on which server answers.
    link_.ready() ? send_waiting_check() : link_.connect();
}

void Gate::send_waiting_check() {
    if (std::exchange(checking_, true)) return;
    send_check(next_check(nullptr), [this, link = link_number_](const Outcome& outcome) {
        if (link != link_number_) return;
        checking_ = false;
        for (const Handler& then : std::exchange(waiting_, {})) then(outcome);
    });
}

LifeCheck Gate::next_check(const Request* about) {
    const std::uint16_t slot = own_slot_                                          ? own_slot_()
                               : about != nullptr && location_.refuses_cross_slot ? about->slot
                                                                                  : 0;
    LifeCheck check{life_key(context_.options.key_prefix, slot)};
    if (about != nullptr) check.lock_key = about->first_key();
    check.reclaiming = std::exchange(reclaiming_, false);
    check.no_info = saw_this_link_ && report_.summary.empty();
    if (hides_servers()) return check;

    check.known_life = report_.id;
    if (location_.scheme != Location::Scheme::single) check.address = link_.endpoint().label();
    check.local = is_local(link_.endpoint());
    check.recent = context_.holds_any() || context_.runtime.now() < compared_at_ + recent_past;
    check.same_link = check.no_info;
    check.confirmed = tenure_.confirmed_by_deciders();
    check.cluster = own_slot_ != nullptr;
    check.open = context_.runtime.now() >= grace_ends_;
    return check;
}

void Gate::send_check(const LifeCheck& check, Handler then) {
    auto on_reply = [this, check, link = link_number_, asked = context_.runtime.now(),
                     tell = std::move(then)](Outcome outcome) {
        if (outcome.failure && outcome.failure->cause == Cause::no_script && !check.uncached) {
            LifeCheck again = check;
            again.uncached = true;
            return send_check(again, tell);
        }
        const std::optional<LifeReport> report = read_life_report(outcome.reply);
        if (!outcome.failure && !report) outcome.failure = link_.named(not_redis());
        if (report && link == link_number_) adopt(*report, asked, check.same_link);
        const bool doubts = link == link_number_ && std::exchange(in_doubt_, false);
        if (doubts) context_.on_doubt(*this);
        tell(std::move(outcome));
    };
    link_.send(location_.life_script->request(check), std::move(on_reply), false,
               check.uncached ? ScriptAs::source : ScriptAs::digest);
}

void Gate::adopt(const LifeReport& report, Time asked, bool same_link) {
    const Time now = context_.runtime.now();
    const Duration after_eviction =
        context_.options.allow_eviction ? 0s : report.eviction_grace_left;
    const Duration left =
        context_.options.grace > 0s ? std::max(report.grace_left, after_eviction) : 0s;

    bool new_life = false;
    if (hides_servers()) {
        // Each server behind a proxy has its own id and counts, so only a grace shows a new life.
        const std::string cause = report.id + ' ' + report.evicted_keys;
        new_life = left > 0s && cause != std::exchange(cause_of_grace_, cause);
        if (summaries_.size() > longest_summaries) summaries_.clear();
    } else if (life_has_id_) {
        new_life = report.id != report_.id && !same_link;
        const bool evicted = report.evicted_keys != report_.evicted_keys;
        // A key that was forced out looks like one that was evicted, and must not be put back.
        if (evicted && !new_life && report.mark == report_.mark) end_life_by_eviction();
        in_doubt_ = in_doubt_ || evicted || report.mark != report_.mark;
    }
    if (new_life) tenure_.begin_life(false);
    in_doubt_ = in_doubt_ || new_life;

    if (!hides_servers()) summaries_.clear();
    if (!contains(summaries_, report.summary)) summaries_ += report.summary;
    report_ = report;
    grace_ends_ = now + left;
    checked_at_ = compared_at_ = asked;
    saw_this_link_ = life_has_id_ = true;
    state_ = left > 0s || is_full() ? State::closed : State::open;
    tenure_.note_replicas(asked, report);
}

// The first of the evictions came after the last report, and closed every gate for a grace.
void Gate::end_life_by_eviction() {
    const ClientOptions& options = context_.options;
    if (!options.allow_eviction) {
        const std::chrono::microseconds reopens =
            report_.clock + options.grace - options.grace / 16;
        tenure_.life()->closed_up_to = static_cast<std::uint64_t>(reopens.count());
    }
    tenure_.begin_life(true);
}

// The connection

void Gate::on_connected() {
    if (!waiting_.empty() || (in_doubt_ && context_.has_stake())) send_waiting_check();
}

void Gate::on_disconnected(const Failure& why) {
    ++link_number_;
    state_ = State::unchecked;
    checking_ = saw_this_link_ = false;
    in_doubt_ = true;
    if (waiting_.empty()) return;
    context_.runtime.after(0s, [failed = std::exchange(waiting_, {}), why] {
        for (const Handler& then : failed) then({{}, why});
    });
}

void Gate::on_replaced() {
    on_disconnected({Errc::unavailable, "the master has changed", Effect::none, true});
    tenure_.begin_life(false);
    life_has_id_ = false;
}

void Gate::on_new_master() {
    on_replaced();
    if (context_.has_stake()) check(nullptr, nullptr);
}

}  // namespace redlock::detail
