#include "lease/engine.hpp"

#include <atomic>
#include <tuple>

namespace redlock::detail {
namespace {

/// Re-entries within this time cost one command together.
constexpr Duration depth_delay = 20ms;

bool alike(const Claim& a, const Claim& b) {
    const auto fields = [](const Claim& claim) {
        const LockOptions& o = claim.options;
        return std::tie(claim.kind, claim.rule, claim.pool, o.lease, o.auto_renew, o.max_renewals,
                        o.wait, o.retry_delay, o.max_retry_delay);
    };
    return &a == &b || fields(a) == fields(b);
}

/// Of several names, the worst news counts.
ReleaseStatus worse(ReleaseStatus a, ReleaseStatus b) {
    return a == ReleaseStatus::lost || b == ReleaseStatus::released ? a : b;
}

}  // namespace

Engine::Engine(Deployment& deployment, Identity identity, std::shared_ptr<Notifier> notifier)
    : deployment_{deployment}, identity_{std::move(identity)}, notifier_{std::move(notifier)} {
    Site& site = deployment.site();
    site.on_event = [this](Event event) { notifier_->report(std::move(event)); };
    site.on_message = [this](const auto& channel, const auto& text) { on_message(channel, text); };
    site.on_reconnect = [this] {
        for (Hold* hold : holds_) hold->check_by(runtime().now());
    };
}

void Engine::release(LeaseState& lease, Stake::Released done) {
    const bool held = lease.held(runtime().now());
    if (!held) lose(lease, "its time ran out");
    lease.end();

    if (notifier_->observed() && lease.granted_at != never) {
        done = [this,
                event = event_for(EventType::released, *lease.claim, &lease, lease.granted_at),
                tell = std::move(done)](ReleaseStatus status) mutable {
            event.status = status;
            notifier_->report(std::move(event));
            if (tell) tell(status);
        };
    }
    const auto holds = std::exchange(lease.holds, {});
    if (done && (holds.size() > 1 || !held)) {
        auto so_far = std::make_shared<std::pair<std::size_t, ReleaseStatus>>(
            holds.size(), held ? ReleaseStatus::released : ReleaseStatus::lost);
        done = [so_far, tell = std::move(done)](ReleaseStatus status) {
            so_far->second = worse(so_far->second, status);
            if (--so_far->first == 0) tell(so_far->second);
        };
    }
    for (const auto& hold : holds) {
        hold->line() != nullptr ? hold->line()->take_back(done) : hold->release(done);
    }
}

void Engine::extend(LeaseState& lease, Duration duration, Hold::Confirmed done) {
    if (!lease.held(runtime().now())) return done(false, std::nullopt);
    const auto on_all = [this, whole = lease.shared_from_this(),
                         tell = std::move(done)](const auto& failure) {
        const bool held = whole->held(runtime().now());
        tell(held && !failure, held ? failure : std::nullopt);
    };
    const Hold::Confirmed on_extended = after_all(lease.holds.size(), on_all);
    for (const auto& hold : lease.holds) hold->extend(duration, on_extended);
}

void Engine::lose(LeaseState& lease, const char* cause) {
    const auto keep = lease.shared_from_this();
    if (!lease.lose()) return;
    if (notifier_->observed() && lease.granted_at != never) {
        Event event = event_for(EventType::lost, *lease.claim, &lease, lease.granted_at);
        event.error = Errc::lost;
        event.message = "the lock " + quote(event.name) + " was lost: " + cause;
        notifier_->report(std::move(event));
    }
    for (const auto& hold : std::vector{lease.holds}) {
        hold->line() != nullptr ? hold->line()->drop_hold() : hold->stop();
    }
}

void Engine::forsake(LeaseState& lease, const char* cause) {
    lose(lease, cause);
    lease.holds.clear();
    Event event = event_for(EventType::released, *lease.claim, &lease, lease.granted_at);
    event.status = ReleaseStatus::lost;
    notifier_->report(std::move(event));
}

bool Engine::is_pooled(const Claim& claim) const {
    const auto found = lines_.find(claim.key);
    return found != lines_.end() &&
           std::any_of(found->second.begin(), found->second.end(), [&claim](const auto& line) {
               return line->in_pool() && line->claim().pool == claim.pool;
           });
}

void Engine::publish_depth(const LeaseState& lease) {
    for (const auto& hold : lease.holds) hold->check_by(runtime().now() + depth_delay);
}

void Engine::close() {
    closed_ = true;
    std::vector<std::shared_ptr<Line>> lines;
    for (const auto& [key, siblings] : lines_) {
        lines.insert(lines.end(), siblings.begin(), siblings.end());
    }
    for (const auto& line : lines) line->close();
}

void Engine::when_drained(Task done) {
    if (releases_ == 0) return done();
    on_drained_ = std::move(done);
}

void Engine::release_ended() {
    if (--releases_ == 0 && on_drained_) std::exchange(on_drained_, nullptr)();
}

std::string Engine::channel_for(const Claim& claim) const {
    return keys_of(deployment_, claim).channel_stem() + identity_.id;
}

LeasePtr Engine::make_lease(ClaimPtr first) const {
    return std::make_shared<LeaseState>(std::move(first), notifier_);
}

Line& Engine::line_for(const ClaimPtr& claim, bool at_once) {
    bool shared = claim->kind->transferable && !claim->options.fair && !claim->part;
    if (const auto found = lines_.find(claim->key); found != lines_.end()) {
        std::shared_ptr<Line> in_the_way;
        Line* joined = nullptr;
        for (const auto& line : found->second) {
            if (!line->shared()) break;
            if (shared && alike(line->claim(), *claim)) {
                if (!at_once || line->serves_at_once()) joined = line.get();
                shared = false;
            } else if (line->in_pool()) {
                in_the_way = line;
            }
        }
        if (in_the_way) in_the_way->leave_pool(Line::pool_pause);
        if (joined != nullptr) return *joined;
    }
    Line::Siblings& siblings = lines_[claim->key];
    const auto place = siblings.insert(shared ? siblings.begin() : siblings.end(),
                                       std::make_shared<Line>(*this, claim, shared, siblings));
    (*place)->place = place;
    return **place;
}

void Engine::remove_line(Line& line, Line::Siblings& siblings) {
    siblings.erase(line.place);
    if (siblings.empty()) lines_.erase(line.claim().key);
}

void Engine::add_hold(Hold& hold) {
    hold.index = static_cast<std::uint32_t>(holds_.size());
    holds_.push_back(&hold);
}

void Engine::remove_hold(const Hold& hold) {
    holds_.back()->index = hold.index;
    holds_[hold.index] = holds_.back();
    holds_.pop_back();
}

std::string Engine::add_waiter(Acquisition& waiter) {
    return waiters_.emplace(waiter_id(identity_, next_serial()), &waiter).first->first;
}

// Waking starts an attempt and no more, so no waiter comes or goes meanwhile.
void Engine::on_message(const std::string& channel, const std::string& message) {
    if (starts_with(message, identity_.id)) {
        if (const auto waiter = waiters_.find(message); waiter != waiters_.end()) {
            waiter->second->wake();
        }
    } else if (starts_with(message, "?")) {
        const auto asked = lines_.find(message.substr(1));
        if (asked == lines_.end()) return;
        for (const auto& line : Line::Siblings{asked->second}) line->leave_pool(Line::pool_pause);
    } else {
        for (const auto& [id, waiter] : waiters_) {
            if (waiter->listens_on(channel)) waiter->wake();
        }
    }
}

Event Engine::event_for(EventType type, const Claim& claim, const LeaseState* lease,
                        Time since) const {
    Event event{type, std::string{claim.name()}, claim.options.group};
    if (lease != nullptr) event.id = lease->id;
    if (lease != nullptr && lease->granted_at != never) event.token = lease->token;
    if (since != never) event.elapsed = runtime().now() - since;
    return event;
}

std::uint64_t Engine::report_request(const Claim& claim) const {
    static std::atomic<std::uint64_t> last_id{0};
    if (!notifier_->admits_request()) return 0;
    Event event = event_for(EventType::requested, claim, nullptr, never);
    const std::uint64_t id = event.id = ++last_id;
    notifier_->report(std::move(event));
    return id;
}

void Engine::report_result(const LeaseState& lease, Time asked,
                           const std::optional<Failure>& failure) {
    if (!notifier_->observed()) return;
    const EventType type = lease.abandoned ? EventType::busy : EventType::acquired;
    Event event = event_for(failure ? EventType::failed : type, *lease.claim, &lease, asked);
    if (failure) event.error = failure->code;
    if (failure) event.message = failure->message;
    notifier_->report(std::move(event));
}

void Engine::report_renewal(const Claim& claim, const LeaseState* user, Time sent,
                            const std::optional<Failure>& failure) {
    if (!notifier_->observed()) return;
    Event event =
        event_for(failure ? EventType::renewal_failed : EventType::renewed, claim, user, sent);
    if (failure) event.error = failure->code;
    if (failure) event.message = failure->message;
    notifier_->report(std::move(event));
}

}  // namespace redlock::detail
