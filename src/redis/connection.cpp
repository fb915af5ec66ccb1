#include "redis/connection.hpp"

#include <algorithm>

#include "redis/server_error.hpp"

namespace redlock::detail {
namespace {

/// The pause between connects while commands wait, and the bounds of it while none does.
constexpr Duration shortest_redial = 10ms;
constexpr Duration longest_redial = 250ms;

/// Commands that may wait for a server that is failing. This bounds what a frozen one costs.
constexpr std::size_t failing_backlog = 1024;

}  // namespace

Connection::Connection(Runtime& runtime, const Dialling& dialling, StateHandler on_state,
                       PushHandler on_push)
    : runtime_{runtime},
      dialling_{dialling},
      on_state_{std::move(on_state)},
      on_push_{std::move(on_push)},
      timer_{Timer::calling<&Connection::on_timer>(runtime, this)} {}

Connection::~Connection() {
    if (stream_) stream_->close();
}

void Connection::send(RequestPtr request, Handler handler, bool asking) {
    if (state_ == State::ready) return write({std::move(request), std::move(handler), asking});
    if (failing() && unsent_.size() >= failing_backlog) {
        return runtime_.after(0s, [tell = std::move(handler), why = last_failure_] {
            tell({{}, why});
        });
    }
    unsent_.push_back({std::move(request), std::move(handler), asking});
    connect();
}

void Connection::connect() {
    if (state_ == State::idle) timer_.set_by(failing() ? dialled_at_ + shortest_redial : Time{});
}

void Connection::tell(const Request& request) {
    if (state_ != State::ready) return;
    wire_.clear();
    request.encode(wire_, false);
    stream_->write(wire_);
}

void Connection::write(Command pending) {
    if (pending.asking) write({command({"ASKING"}), {}});
    if (const Script* script = pending.request->script()) {
        const auto end = cached_scripts_.end();
        if (std::find(cached_scripts_.begin(), end, script) == end) {
            cached_scripts_.push_back(script);
            pending.sent_source = true;
        }
    }
    wire_.clear();
    pending.request->encode(wire_, !pending.sent_source);
    stream_->write(wire_);
    if (unanswered_.empty()) {
        owed_since_ = runtime_.now();
        timer_.set_by(owed_since_ + dialling_.command_timeout);
    }
    unanswered_.push_back(std::move(pending));
}

void Connection::on_timer() {
    if (state_ == State::idle) return locate();
    if (state_ == State::connecting) {
        return fail({Errc::unavailable,
                     "no answer within " + describe(dialling_.connect_timeout) +
                         " of connecting; check that Redis is running there" +
                         (dialling_.tls != nullptr ? ", and that the port speaks TLS" : "")});
    }
    if (unanswered_.empty()) return;
    const Time deadline = owed_since_ + dialling_.command_timeout;
    if (runtime_.now() < deadline) return timer_.set(deadline);
    fail({Errc::unavailable, "no reply within " + describe(dialling_.command_timeout) +
                                 "; check the server and the network, or raise command_timeout"});
}

void Connection::locate() {
    state_ = State::locating;
    owed_since_ = dialled_at_ = runtime_.now();
    dialling_.locate([this, link = link_](const Endpoint& endpoint, const auto& failure) {
        if (link != link_) return;
        if (failure) return reset(*failure);
        state_ = State::connecting;
        endpoint_ = endpoint;
        timer_.set(runtime_.now() + dialling_.connect_timeout);
        dialling_.credentials_provider ? ask_credentials() : dial(dialling_.credentials);
    });
}

void Connection::ask_credentials() {
    const auto provided = std::make_shared<std::optional<Credentials>>();
    runtime_.offload(
        [provided, &provider = dialling_.credentials_provider] {
            try {
                *provided = provider();
            } catch (...) {
                provided->reset();  // Its text is not passed on, as it could hold a secret.
            }
        },
        [this, provided, link = link_] {
            if (link != link_) return;
            if (!*provided) return fail({Errc::auth, "credentials_provider threw an exception"});
            dial(**provided);
        });
}

void Connection::dial(const Credentials& credentials) {
    parser_.emplace();
    handshake_.emplace(credentials, dialling_.database);
    stream_ = runtime_.dial(endpoint_, dialling_.tls, *this);
    stream_->write(handshake_->commands());
}

void Connection::on_data(std::string_view bytes) {
    const unsigned link = link_;
    parser_->feed(bytes);
    while (std::optional<Reply> reply = parser_->next()) {
        handshake_ ? read_handshake(*reply) : read_reply(std::move(*reply));
        if (link != link_) return;
    }
    if (parser_->broken()) fail(not_redis());
}

void Connection::on_closed(Failure why) {
    why.retry_at_once = state_ == State::ready;
    if (state_ != State::ready && !why.fatal() && !starts_with(why.message, "cannot ")) {
        why.message += "; check that it is Redis, and whether it needs TLS (rediss://)";
    }
    fail(std::move(why));
}

void Connection::read_handshake(const Reply& reply) {
    if (auto failure = handshake_->read(reply)) return fail(std::move(*failure));
    if (!handshake_->finished()) return;
    server_ = handshake_->server();
    handshake_.reset();
    if (auto refusal = dialling_.admit(server_, endpoint_)) return fail(std::move(*refusal));

    const std::optional<Duration> uptime = server_.uptime();
    server_started_ = uptime ? runtime_.now() - *uptime : Time::min();
    state_ = State::ready;
    was_ready_ = true;
    failing_since_ = owed_since_ = never;
    for (Command& pending : std::exchange(unsent_, {})) write(std::move(pending));
    if (on_state_) on_state_(std::nullopt);
}

void Connection::read_reply(Reply reply) {
    if (on_push_ && on_push_(reply)) return;
    if (unanswered_.empty()) return fail(not_redis());
    if (reply.is_error() && says_demoted(reply.text)) return on_closed(classify_error(reply.text));

    Command answered = std::move(unanswered_.front());
    unanswered_.pop_front();
    owed_since_ = unanswered_.empty() ? never : runtime_.now();
    if (!answered.handler) return;
    if (!reply.is_error()) return answered.handler({std::move(reply), {}, server_started_});
    if (starts_with(reply.text, "NOSCRIPT") && !std::exchange(answered.sent_source, true)) {
        return write(std::move(answered));
    }
    Failure failure = named(classify_error(reply.text));
    answered.handler({std::move(reply), std::move(failure)});
}

Failure Connection::named(Failure why) const {
    why.message = "Redis at " + endpoint_.label() + ": " + why.message;
    return why;
}

void Connection::fail(Failure why) { reset(named(std::move(why))); }

void Connection::reset(const Failure& why) {
    if (state_ == State::idle && unsent_.empty()) return;
    const Time now = runtime_.now();
    ++link_;
    state_ = State::idle;
    if (stream_) std::exchange(stream_, nullptr)->close();
    handshake_.reset();
    cached_scripts_.clear();
    failing_since_ = std::min({failing_since_, owed_since_, now});
    owed_since_ = never;
    last_failure_ = {why.code, why.message};

    // A refused login is not repeated unasked: servers and their guards count those.
    const Duration pause = std::clamp(now - failing_since_, shortest_redial, longest_redial);
    const bool redial = keep_alive_ && why.code != Errc::auth;
    timer_.set(redial ? now + (why.fatal() ? Duration{5s} : runtime_.jitter(pause)) : never);

    // Handlers run later, since whoever resets the link may be in the middle of its own work.
    const auto report = [&](std::deque<Command>& commands, Effect effect) {
        Failure failure{why.code, why.message, effect, why.retry_at_once};
        runtime_.after(0s, [failed = std::exchange(commands, {}), failure] {
            for (const Command& pending : failed) {
                if (pending.handler) pending.handler({{}, failure});
            }
        });
    };
    report(unanswered_, Effect::unknown);
    report(unsent_, Effect::none);
    if (on_state_) on_state_(why);
}

}  // namespace redlock::detail
