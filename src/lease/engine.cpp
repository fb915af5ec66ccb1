#include "lease/engine.hpp"

#include <tuple>

namespace redlock::detail {
namespace {

/// Re-entries within this time cost one command together.
constexpr Duration depth_delay = 20ms;

/// Of several names, the worst news counts.
ReleaseStatus worse(ReleaseStatus a, ReleaseStatus b) {
    return a == ReleaseStatus::lost || b == ReleaseStatus::released ? a : b;
}

}  // namespace

// Every option that shapes a hold, or the wait for it, is here, so that no caller gets another's.
bool Engine::QueueKey::precedes(const QueueKey& other) const {
    if (spec == other.spec && spec != nullptr) return private_id < other.private_id;
    if (const int order = key.compare(other.key); order != 0) return order < 0;
    if (spec == nullptr || other.spec == nullptr) return other.spec != nullptr;
    const auto terms = [](const QueueKey& of) {
        const LockOptions& o = of.spec->options;
        return std::make_tuple(!of.spec->pool, of.private_id, of.spec->pool.get(), of.spec->kind,
                               std::string_view{of.spec->rule}, of.spec->part, o.fair, o.lease,
                               o.auto_renew, o.max_renewals, o.wait, o.retry_delay,
                               o.max_retry_delay, std::string_view{o.note});
    };
    return terms(*this) < terms(other);
}

Engine::Engine(Deployment& deployment, Identity identity, std::shared_ptr<Notifier> notifier)
    : deployment_{deployment},
      identity_{std::move(identity)},
      notifier_{std::move(notifier)},
      events_{runtime(), *notifier_},
      switchboard_{deployment} {
    Context& context = deployment.context();
    context.on_event = [this](Event event) { notifier_->report(std::move(event)); };
    context.on_message = [this](const auto& channel, const auto& text) {
        on_message(channel, text);
    };
    context.on_doubt = [this](const Gate& gate) {
        heartbeat_.check_holds_behind(gate);
        recent_releases_.repeat_behind(gate);
    };
    context.holds_any = [this] { return !holds_.empty(); };
    context.has_stake = [this] { return !holds_.empty() || recent_releases_.any(); };
}

void Engine::release(LeaseState& lease, OwnerRecord::Released done) {
    const Time now = runtime().now();
    const bool held = lease.held(now);
    if (!held && !lease.holds.empty()) lose(lease, "its time ran out");
    lease.end();

    const bool seen = lease.granted_at != never;
    if (seen || done) {
        done = [this, now, seen, whole = lease.shared_from_this(),
                so_far = std::make_shared<std::pair<std::size_t, ReleaseStatus>>(
                    lease.holds.size(), held ? ReleaseStatus::released : ReleaseStatus::lost),
                tell = std::move(done)](ReleaseStatus status) {
            so_far->second = worse(so_far->second, status);
            if (--so_far->first > 0) return;
            if (seen && so_far->second == ReleaseStatus::lost) {
                lose(*whole, "its key was deleted, or had expired, by the time of its release");
            }
            if (seen) events_.release(*whole, now, so_far->second);
            if (tell) tell(so_far->second);
        };
    }
    for (const auto& hold : std::exchange(lease.holds, {})) {
        if (lease.spec->is_job())
            hold->end_run(lease.undone || lease.depth() == 0, held || !lease.loss_known);
        hold->queue() != nullptr ? hold->queue()->take_back(done) : hold->release(done);
    }
}

void Engine::release_in_background(LeaseState& lease, OwnerRecord::Released done) {
    const auto release = std::make_shared<PendingRelease>();
    std::vector<std::size_t> hashes;
    for (const auto& hold : lease.holds)
        pending_[hashes.emplace_back(hold->spec().key_hash)] = release;
    this->release(lease,
                  [this, release, keys = std::move(hashes), tell = std::move(done)](auto status) {
                      for (const std::size_t hash : keys) {
                          const auto latest = pending_.find(hash);
                          if (latest != pending_.end() && latest->second == release)
                              pending_.erase(latest);
                      }
                      release->answered = true;
                      for (const Task& follower : std::exchange(release->followers, {})) follower();
                      if (tell) tell(status);
                  });
}

std::shared_ptr<PendingRelease> Engine::pending_release(const LockSpec& spec) const {
    const auto found = pending_.find(spec.key_hash);
    return found == pending_.end() ? nullptr : found->second;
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

void Engine::lose(LeaseState& lease, const char* cause) noexcept {
    if (!lease.lose()) return;
    if (lease.granted_at != never) events_.loss(lease, cause);
    for (const auto& hold : lease.holds) {
        hold->queue() != nullptr ? hold->queue()->drop_hold() : hold->stop();
    }
}

void Engine::forsake(LeaseState& lease, const char* cause) noexcept {
    lose(lease, cause);
    lease.holds.clear();
    events_.release(lease, runtime().now(), ReleaseStatus::lost);
}

void Engine::bequeath(LeaseState& lease) {
    lease.end();
    const auto holds = std::exchange(lease.holds, {});
    for (const auto& hold : holds)
        hold->queue() != nullptr ? hold->queue()->drop_hold() : hold->stop();
    events_.release(lease, runtime().now(), ReleaseStatus::released);
    // The successor should have a whole lease in which to come.
    for (const auto& hold : holds) {
        if (hold->renews()) hold->record()->renew_unwatched();
    }
}

void Engine::publish_depth(const LeaseState& lease) {
    for (const auto& hold : lease.holds) hold->check_by(runtime().now() + depth_delay);
}

void Engine::close() {
    closed_ = true;
    while (!tickets_.empty()) tickets_.front().cancel(closing());
    for (auto& [key, queue] : queues_) queue.mark();
}

void Engine::when_drained(Task done) {
    if (releases_ == 0) return done();
    on_drained_.push_back(std::move(done));
}

void Engine::release_ended() {
    if (--releases_ > 0) return;
    for (const Task& done : std::exchange(on_drained_, {})) done();
}

void Engine::drop_requests() noexcept {
    runtime().drop_tasks();
    deployment_.reset();
    pending_.clear();
    giving_back_.clear();
    releases_ = 0;
    on_drained_.clear();
}

void Engine::recover() noexcept {
    drop_requests();
    for (Hold& hold : holds_) hold.join(nullptr);
    try {
        // If memory is back already, what nobody will use is released. Otherwise it expires.
        for (auto& [key, queue] : queues_) queue.abandon();
        for (const Ticket& ticket : tickets_) {
            if (!ticket.lease_) continue;
            ticket.lease_->abandoned = true;
            for (const auto& hold : ticket.lease_->holds) hold->release(nullptr);
        }
    } catch (const std::bad_alloc&) {
        drop_requests();
    }
    waiters_.clear();
    queues_.clear();
    while (!tickets_.empty()) tickets_.front().abort();
    List<Hold> unseen;
    while (!holds_.empty()) unseen.push_back(holds_.front());
    while (!unseen.empty()) {
        Hold& hold = unseen.front();
        holds_.push_back(hold);
        hold.recover();
    }
    try {
        heartbeat_.start();
    } catch (const std::bad_alloc&) {
        // The next hold starts it.
    }
}

std::string Engine::channel_for(const LockSpec& spec) const {
    return keys_of(deployment_, spec).channel_stem() + identity_.id;
}

LeasePtr Engine::make_lease(SpecPtr first) const {
    return std::make_shared<LeaseState>(std::move(first), notifier_);
}

LocalQueue& Engine::queue_for(const SpecPtr& spec, bool at_once) {
    QueueKey key{spec->key_hash, spec->key, spec.get()};
    has_pools_ = has_pools_ || spec->pool;
    if (!spec->predecessor) {
        const auto [found, added] = queues_.try_emplace(key, *this, spec, 0);
        LocalQueue& queue = found->second;
        // A pool that has the name has no rival here, or it would have been asked already.
        if (has_pools_ && !queue.in_pool()) ask_pools(spec->key, &queue);
        if (added || !at_once || queue.serves_at_once()) return queue;
    }
    key.private_id = next_serial();
    return queues_.try_emplace(key, *this, spec, key.private_id).first->second;
}

void Engine::remove_queue(const LocalQueue& queue) {
    const LockSpec& spec = queue.spec();
    waiters_.erase(queue.id());
    queues_.erase(queues_.find({spec.key_hash, spec.key, &spec, queue.shared() ? 0 : queue.id()}));
}

bool Engine::is_pooled(const LockSpec& spec) const {
    const auto found = queues_.find({spec.key_hash, spec.key, &spec});
    return found != queues_.end() && found->second.in_pool();
}

void Engine::ask_pools(std::string_view key, const LocalQueue* except) {
    auto next = queues_.lower_bound({std::hash<std::string_view>{}(key), key});
    for (; next != queues_.end() && next->first.key == key; ++next) {
        if (!next->second.spec().pool || !next->second.shared()) return;
        if (&next->second != except) next->second.leave_pool();
    }
}

bool Engine::has_other_callers(const LocalQueue& queue) const {
    auto next = queues_.lower_bound({queue.spec().key_hash, queue.spec().key});
    for (; next != queues_.end() && next->first.key == queue.spec().key; ++next) {
        if (&next->second != &queue && next->second.has_callers()) return true;
    }
    return false;
}

std::string Engine::add_waiter(LocalQueue& queue, std::uint64_t place) {
    waiters_[queue.id()] = &queue;
    return waiter_id(identity_, {queue.id(), place});
}

LocalQueue* Engine::queue_of(const std::optional<Place>& place) const {
    const auto found = place ? waiters_.find(place->queue) : waiters_.end();
    return found == waiters_.end() ? nullptr : found->second;
}

void Engine::wake_waiter(std::string_view id) {
    const std::optional<Place> place = place_of(identity_, id);
    if (LocalQueue* queue = queue_of(place)) queue->wake(place->number);
}

void Engine::on_hand_over(std::string_view message) {
    const std::int64_t request = to_integer(take_until(message, ' ')).value_or(0);
    const auto token = static_cast<std::uint64_t>(to_integer(take_until(message, ' ')).value_or(0));
    const std::optional<Place> place = place_of(identity_, message);
    LocalQueue* const queue = queue_of(place);
    if (queue == nullptr || request <= 0 || token == 0 || token >= token_bound) return;
    queue->hand_over(place->number, static_cast<std::uint64_t>(request), token);
}

// docs/key-format.md lists the messages.
void Engine::on_message(const std::string& channel, const std::string& message) {
    if (message == ".") return;
    if (starts_with(message, "=")) return on_hand_over(std::string_view{message}.substr(1));
    if (starts_with(message, "?")) return ask_pools(std::string_view{message}.substr(1));
    starts_with(message, identity_.id) ? wake_waiter(message) : switchboard_.announce(channel);
}

}  // namespace redlock::detail
