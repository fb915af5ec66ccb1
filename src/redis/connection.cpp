#include "redis/connection.hpp"

#include <algorithm>

#include "redis/server_error.hpp"

namespace redlock::detail {
namespace {

/// The pause between connects while commands wait, and the bounds of it while none does.
constexpr Duration shortest_redial = 10ms;
constexpr Duration longest_redial = 250ms;
/// The longest pause after TLS connections that timed out one after another.
constexpr Duration longest_back_off = 6s;

/// Commands that may wait to be sent to a server that is failing, and to any server.
constexpr std::size_t failing_backlog = 1024;
constexpr std::size_t largest_backlog = 250'000;

/// In units of `command_timeout`: how long one command may go unanswered while others are, and how
/// long a server that fell behind must keep up before it is reported as up.
constexpr int longest_lag = 5;
constexpr int probation = 10;

/// In units of `connect_timeout`: how long a TLS handshake is kept going, although commands fail.
constexpr int longest_handshake = 5;

/// Just under the second that is the least a server or firewall lets a link stand idle.
constexpr Duration shortest_idle_timeout = 900ms;

Failure withheld(const Request& request) {
    return Failure::caused_by(Cause::withheld, Errc::misconfigured,
                              "this needs " + std::string{request.name()} +
                                  ", which is not sent with scripts_only; connect to Redis itself");
}

}  // namespace

Connection::Connection(Runtime& runtime, const Dialling& dialling, StateHandler on_state,
                       PushHandler on_push)
    : runtime_{runtime},
      dialling_{dialling},
      on_state_{std::move(on_state)},
      on_push_{std::move(on_push)},
      timer_{Timer::calling<&Connection::on_timer>(runtime, this)},
      preparation_{runtime, dialling,
                   [this](const auto& failure) { failure ? fail(*failure) : dial(); }},
      name_watch_{runtime, [this] {
                      fail({Errc::unavailable, "its name has moved to another address",
                            Effect::none, true});
                  }} {}

Connection::~Connection() {
    if (stream_) stream_->close();
}

void Connection::send(RequestPtr request, Handler handler, bool asking, ScriptAs form) {
    if (dialling_.scripts_only && request->name() != "EVAL" && request->name() != "eval") {
        return runtime_.after(0s, [tell = std::move(handler), why = withheld(*request)] {
            tell({{}, why});
        });
    }
    const Time now = runtime_.now();
    const Purpose purpose = request->purpose;
    if (auto refusal = request->urgent ? std::nullopt : refusal_of(purpose, now)) {
        return runtime_.after(0s, [tell = std::move(handler), why = std::move(refusal)] {
            tell({{}, why});
        });
    }
    Command command{std::move(request), std::move(handler), now, asking, form};
    const bool its_turn = backlog_.unsent_count() == 0 && backlog_.has_room(purpose);
    if (state_ == State::ready && (its_turn || command.request->urgent)) {
        return write(std::move(command), now);
    }
    backlog_.unsent(purpose).push_back(std::move(command));
    state_ == State::ready ? send_backlog(now) : connect();
}

// A command is refused when it is submitted, and never dropped later, so a burst is served whole.
// Releases are accepted even while the server lags, because there are no more of them than there
// were grants.
std::optional<Failure> Connection::refusal_of(Purpose purpose, Time now) {
    const std::size_t waiting = backlog_.unsent_count();
    if (failing() && waiting >= failing_backlog) return last_failure_;
    if (state_ != State::ready) return std::nullopt;
    const bool renewal = purpose == Purpose::renewal;
    const bool late =
        renewal ? Backlog::oldest(backlog_.unsent(purpose)) < now - dialling_.command_timeout
                : purpose == Purpose::grant;
    const bool full = backlog_.unsent(purpose).size() >= largest_backlog;
    if (full || (shedding_ && late)) return behind();
    return std::nullopt;
}

Failure Connection::behind() const {
    return named({Errc::unavailable,
                  "it answers more slowly than it is asked; check its load and its CPU quota"});
}

void Connection::connect() {
    if (state_ == State::idle)
        timer_.set_by(
            std::max(failing() ? dialled_at_ + shortest_redial : Time{}, no_dial_before_));
}

void Connection::tell(const Request& request) {
    if (state_ != State::ready) return;
    wire_.clear();
    request.encode(wire_, false);
    stream_->write(wire_);
}

void Connection::send_backlog(Time now) {
    while (std::optional<Command> pending = backlog_.next()) write(std::move(*pending), now);
}

void Connection::write(Command pending, Time now) {
    if (pending.asking) write({command({"ASKING"}), {}}, now);
    if (const Script* script = pending.request->script()) {
        const auto end = cached_scripts_.end();
        if (pending.form != ScriptAs::digest &&
            std::find(cached_scripts_.begin(), end, script) == end) {
            cached_scripts_.push_back(script);
            pending.sent_source = true;
        }
        pending.sent_source =
            pending.sent_source || digests_refused_ || pending.form == ScriptAs::source;
    }
    wire_.clear();
    pending.request->encode(wire_, !pending.sent_source);
    stream_->write(wire_);
    if (backlog_.unanswered.empty()) {
        owed_since_ = now;
        timer_.set_by(now + dialling_.command_timeout);
    }
    pending.since = now;
    backlog_.unanswered.push_back(std::move(pending));
}

// A server that is busy with many handshakes answers nobody in time. If each client that timed out
// dialled again at once, that would never end.
void Connection::back_off() {
    if (dialling_.tls == nullptr || !stream_->accepted()) return;
    const Time now = runtime_.now();
    if (now > no_dial_before_ + 2 * longest_back_off) back_off_ = longest_redial / 4;
    back_off_ = std::min(4 * back_off_, longest_back_off);
    no_dial_before_ = now + runtime_.jitter(2 * back_off_) - back_off_;
}

void Connection::on_timer() {
    switch (state_) {
        case State::idle: return locate();
        case State::locating: return;
        case State::preparing:
            timer_.set(runtime_.now() + dialling_.connect_timeout);
            return fail_commands(named(preparation_.too_slow()));
        case State::connecting: return on_slow_handshake();
        case State::ready: return check_backlog();
    }
}

// A server that many clients dial at once takes their TLS handshakes in turn. If each hung up and
// started again, it would spend all its time on handshakes that nobody finishes.
void Connection::on_slow_handshake() {
    const Time now = runtime_.now();
    const bool tls = dialling_.tls != nullptr;
    Failure why{Errc::unavailable, "no answer within " + describe(dialling_.connect_timeout) +
                                       " of connecting; check that Redis is running there" +
                                       (tls ? ", and that the port speaks TLS" : "")};
    if (!tls || !stream_->accepted() ||
        now >= dialled_at_ + longest_handshake * dialling_.connect_timeout) {
        back_off();
        return fail(std::move(why));
    }
    timer_.set(now + dialling_.connect_timeout);
    fail_commands(named(std::move(why)));
}

// Only on the timer, which runs after the sockets were read: a pause of this process is no lag.
void Connection::check_backlog() {
    const Time now = runtime_.now();
    const Duration timeout = dialling_.command_timeout;
    if (owed_since_ <= now - timeout) {
        Failure why{Errc::unavailable,
                    "no reply within " + describe(timeout) +
                        "; check the server and the network, or raise command_timeout"};
        if (was_idle()) return fail_idle_link(std::move(why));
        back_off();
        return fail(std::move(why));
    }
    const Time oldest_sent = Backlog::oldest(backlog_.unanswered);
    if (oldest_sent <= now - longest_lag * timeout) return reset(behind());

    const Time oldest = std::min({oldest_sent, Backlog::oldest(backlog_.unsent(Purpose::grant)),
                                  Backlog::oldest(backlog_.unsent(Purpose::renewal))});
    const bool was_behind = behind_until_ != Time{};
    shedding_ = shedding_ || (dialling_.dispensable && oldest <= now - timeout);
    if (shedding_) behind_until_ = now + probation * timeout;
    const bool is_behind = now < behind_until_;
    if (!is_behind) behind_until_ = Time{};

    if (owed_since_ != never) timer_.set(owed_since_ + timeout);
    if (owed_since_ != never || is_behind) timer_.set_by(now + timeout / 4);
    if (is_behind == was_behind || !on_state_) return;
    on_state_(is_behind ? std::optional{behind()} : std::nullopt);
}

// Whether the link had stood idle before any command that is now unanswered.
bool Connection::was_idle() const {
    return state_ == State::ready &&
           heard_at_ + shortest_idle_timeout <= std::min(owed_since_, runtime_.now());
}

// Servers and proxies close idle links, and firewalls forget them without a word. Only a new link
// can tell that from an outage.
void Connection::fail_idle_link(Failure why) {
    const bool owed_nothing = owed_since_ == never;
    why.retry_at_once = true;
    why.cause = Cause::idle_link;
    fail(std::move(why));
    if (owed_nothing) failing_since_ = never;
}

void Connection::locate() {
    state_ = State::locating;
    owed_since_ = dialled_at_ = runtime_.now();
    dialling_.locate([this, link = link_](const Endpoint& endpoint, const auto& failure) {
        if (link != link_) return;
        if (failure) return reset(*failure);
        state_ = State::preparing;
        endpoint_ = endpoint;
        timer_.set(runtime_.now() + dialling_.connect_timeout);
        preparation_.start(endpoint);
    });
}

void Connection::dial() {
    state_ = State::connecting;
    timer_.set(runtime_.now() + dialling_.connect_timeout);
    std::unique_ptr<TlsSession> tls;
    try {
        if (dialling_.tls != nullptr) tls = (*dialling_.tls_context)->open(endpoint_.host);
    } catch (const Error& error) {
        return fail({error.errc(), error.what()});
    }
    parser_.emplace();
    handshake_.emplace(preparation_.credentials(), dialling_.database, dialling_.scripts_only,
                       dialling_.name);
    stream_ = runtime_.dial(preparation_.lookup().addresses, std::move(tls), *this);
    stream_->write(handshake_->commands());
}

void Connection::on_data(std::string_view bytes) {
    const unsigned link = link_;
    const Time now = runtime_.now();
    heard_at_ = now;
    parser_->feed(bytes);
    while (std::optional<Reply> reply = parser_->next()) {
        handshake_ ? read_handshake(*reply) : read_reply(std::move(*reply), now);
        if (link != link_) return;
    }
    if (parser_->broken()) return fail(not_redis());
    if (state_ == State::ready) send_backlog(now);
}

void Connection::on_closed(Failure why) {
    if (was_idle() && !why.fatal()) return fail_idle_link(std::move(why));
    why.retry_at_once = state_ == State::ready;
    if (state_ != State::ready && !why.fatal() && why.cause != Cause::no_connection) {
        why.message += "; check that it is Redis, and whether it needs TLS (rediss://)";
        why.message += dialling_.scripts_only
                           ? ". twemproxy takes no user name and no database"
                           : ". Behind twemproxy, add ?scripts_only=true to the URL";
    }
    fail(std::move(why));
}

void Connection::read_handshake(const Reply& reply) {
    if (auto failure = handshake_->read(reply)) return fail(std::move(*failure));
    if (!handshake_->finished()) return;
    server_ = handshake_->server();
    const std::optional<Failure> wrong_database = handshake_->wrong_database();
    handshake_.reset();
    if (auto refusal = dialling_.admit(server_, endpoint_)) return fail(std::move(*refusal));
    if (wrong_database) return fail(*wrong_database);

    const Time now = runtime_.now();
    const std::optional<Duration> uptime = server_.uptime();
    server_started_ = uptime ? now - *uptime : Time::min();
    state_ = State::ready;
    was_ready_ = true;
    failing_since_ = owed_since_ = never;
    // A subscription goes wherever its server's other connection does.
    if (preparation_.lookup().may_change && !on_push_) {
        name_watch_.start(endpoint_, stream_->address(), std::string{server_["run_id"]});
    }
    send_backlog(now);
    if (on_state_) on_state_(std::nullopt);
}

void Connection::read_reply(Reply reply, Time now) {
    Backlog::Commands& unanswered = backlog_.unanswered;
    if (on_push_ && on_push_(reply)) return;
    if (unanswered.empty()) return fail(not_redis());
    if (reply.is_error() && says_demoted(reply.text)) return on_closed(classify_error(reply.text));

    Command answered = std::move(unanswered.front());
    unanswered.pop_front();
    owed_since_ = unanswered.empty() ? never : now;
    shedding_ = shedding_ && (backlog_.unsent_count() > 0 ||
                              Backlog::oldest(unanswered) < now - dialling_.command_timeout / 2);
    if (!answered.handler) return;
    if (!reply.is_error()) return answered.handler({std::move(reply), {}, server_started_});
    const Script* script = answered.request->script();
    if (script != nullptr && !std::exchange(answered.sent_source, true)) {
        const bool refused = refuses_digests(reply.text);
        digests_refused_ = digests_refused_ || refused;
        const bool lacked = starts_with(reply.text, "NOSCRIPT");
        if (lacked && answered.form != ScriptAs::needed) {
            return answered.handler(
                {std::move(reply), named(Failure::caused_by(Cause::no_script, Errc::unavailable,
                                                            "it keeps losing its scripts"))});
        }
        if (refused || lacked) return write(std::move(answered), now);
    }
    Failure failure = named(classify_error(reply.text, script != nullptr ? script->source : ""));
    answered.handler({std::move(reply), std::move(failure)});
}

Failure Connection::named(Failure why) const {
    why.message = "Redis at " + endpoint_.label() + ": " + why.message;
    return why;
}

void Connection::reset(const Failure& why) {
    if (state_ == State::idle && !has_commands()) return;
    const Time now = runtime_.now();
    ++link_;
    state_ = State::idle;
    if (stream_) std::exchange(stream_, nullptr)->close();
    preparation_.cancel();
    name_watch_.stop();
    handshake_.reset();
    cached_scripts_.clear();
    digests_refused_ = false;
    shedding_ = false;
    behind_until_ = Time{};

    // A refused login is not repeated unasked: servers and their guards count those.
    const Duration outage = now - std::min(silent_since(), now);
    const Duration pause = std::clamp(outage, shortest_redial, longest_redial);
    const bool redial = keep_alive_ && why.code != Errc::auth;
    timer_.set(redial ? std::max(now + (why.fatal() ? Duration{5s} : runtime_.jitter(pause)),
                                 no_dial_before_)
                      : never);
    fail_commands(why);
}

void Connection::fail_commands(const Failure& why) {
    failing_since_ = std::min(silent_since(), runtime_.now());
    owed_since_ = never;
    last_failure_ = Failure::caused_by(why.cause, why.code, why.message);

    // Handlers run later, since whoever resets the link may be in the middle of its own work.
    const auto report = [&](Backlog::Commands& commands, Effect effect) {
        if (commands.empty()) return;
        Failure failure = why;
        failure.effect = effect;
        runtime_.after(0s, [failed = std::exchange(commands, {}), failure] {
            for (const Command& pending : failed) {
                if (pending.handler) pending.handler({{}, failure});
            }
        });
    };
    report(backlog_.unanswered, Effect::unknown);
    report(backlog_.unsent(Purpose::renewal), Effect::none);
    report(backlog_.unsent(Purpose::other), Effect::none);
    if (on_state_) on_state_(why);
}

}  // namespace redlock::detail
