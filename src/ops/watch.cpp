#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>
#include <tuple>

#include "client/access.hpp"
#include "client/validation.hpp"
#include "locks/scripts.hpp"
#include "ops/inquiry.hpp"
#include "ops/views.hpp"

namespace redlock {
namespace detail {
namespace {

RequestPtr view_of(Deployment& deployment, const Script& script, std::string_view name) {
    const auto request = operator_call(deployment, script, name);
    request->concern = Concern::view;
    return request;
}

/// Whether there was any.
bool drop_unconfirmed(LockInfo& lock) {
    std::vector<HolderInfo>& holders = lock.holders;
    const auto rest = std::remove_if(holders.begin(), holders.end(),
                                     [](const HolderInfo& holder) { return holder.unconfirmed; });
    if (rest == holders.end()) return false;
    holders.erase(rest, holders.end());
    if (holders.empty()) lock.kind = LockKind::none;
    return true;
}

}  // namespace

/// Polls one lock. A message for each change would slow those who lock, and an expiry sends none.
/// A poll reads only the lock's key, or with many holders mostly just counts them. After a change,
/// a full look reads the queue and the tokens too.
///
/// All members but `run` and `silence` run under the reactor's mutex.
class Watcher final : public Job, public std::enable_shared_from_this<Watcher> {
public:
    Watcher(Core& core, std::string_view name, WatchCallback callback)
        : deployment_{core.deployment()},
          runtime_{core.reactor()},
          notifier_{core.notifier().shared_from_this()},
          name_{name},
          full_request_{view_of(deployment_, scripts::inspect, name)},
          brief_request_{std::make_shared<Request>(full_request_->with_first_key())},
          count_request_{std::make_shared<Request>(
              view_of(deployment_, scripts::count_holders, name)->with_first_key())},
          timer_{Timer::calling<&Watcher::poll>(runtime_, this)},
          callback_{std::make_shared<WatchCallback>(std::move(callback))} {}

    void poll() {
        const Time now = runtime_.now();
        timer_.set(now + poll_interval);
        if (now >= std::max(first_expiry_, heard_at_ + outage_silence)) report_out_of_touch();
        look(!reported_ ? Depth::full : now < counts_until_ ? Depth::count : Depth::brief);
    }

    void stop() {
        timer_.cancel();
        latest_concluded_ = UINT64_MAX;
    }

    /// Lets no callback start, and waits for one that is running on another thread.
    void silence() noexcept {
        std::shared_ptr<WatchCallback> unused;  // User code, so destroyed after unlocking.
        const std::lock_guard lock{calling_};
        unused.swap(callback_);
    }

private:
    static constexpr Duration poll_interval = 250ms;
    /// How long a look waits for the rest, once a majority has answered.
    static constexpr Duration patience = 50ms;

    /// So long without an answer is an outage, and no mere delay.
    static constexpr Duration outage_silence = 2s;
    /// Reading the holders takes the server a time for each, so it is done this much less often.
    static constexpr Duration pause_per_holder = 30ms;

    enum class Depth { count, brief, full };

    struct Look {
        std::uint64_t number;
        Depth depth;
        Time sent;
        std::vector<Reply> views;
        std::size_t answers = 0;
    };

    std::size_t majority() const { return majority_of(deployment_.size()); }

    void look(Depth depth) {
        const auto look = std::make_shared<Look>(
            Look{++looks_, depth, runtime_.now(), std::vector<Reply>(deployment_.size())});
        const RequestPtr& request = depth == Depth::count   ? count_request_
                                    : depth == Depth::brief ? brief_request_
                                                            : full_request_;
        for (std::size_t server = 0; server < deployment_.size(); ++server) {
            // Looks must not pile up on a server that is slow.
            if (!unanswered_[server].expired()) continue;
            unanswered_[server] = look;
            deployment_.route(server).send(
                request, [self = shared_from_this(), look, server](Outcome outcome) {
                    self->on_reply(look, server, std::move(outcome));
                });
        }
    }

    void on_reply(const std::shared_ptr<Look>& look, std::size_t server, Outcome outcome) {
        unanswered_[server].reset();
        if (outcome.failure) return warn(*outcome.failure);
        look->views[server] = std::move(outcome.reply);
        if (++look->answers == deployment_.size()) return conclude(*look);
        if (look->answers != majority()) return;
        runtime_.after(patience, [self = shared_from_this(), look] { self->conclude(*look); });
    }

    // Any other outage is reported as a server that is down.
    void warn(const Failure& failure) {
        if (failure.cause == Cause::unconfirmed) {
            if (std::exchange(master_in_doubt_, true)) return;
        } else if (!failure.fatal() || std::exchange(warned_, true)) {
            return;
        }
        Event event{EventType::warning, name_};
        event.error = failure.error_code();
        event.message = "lock " + quote(name_) + " cannot be watched: " + failure.message;
        notifier_->report(std::move(event));
    }

    // While a callback is due or running, a change is left for a later poll, so none pile up.
    void conclude(Look& seen) {
        if (seen.number <= latest_concluded_) return;
        heard_at_ = runtime_.now();
        master_in_doubt_ = false;
        if (delivering_) return;
        latest_concluded_ = seen.number;
        if (seen.depth == Depth::count) return compare_counts(seen.views);

        std::vector<std::string> owners = keep_likely_holds(seen.views, majority());
        if (owners != reported_ && seen.depth == Depth::brief) return look(Depth::full);
        LockInfo lock = merge_views(name_, seen.views, majority());
        if (owners != reported_ && drop_unconfirmed(lock)) {
            // Most grants are confirmed a round trip later, so the first sight of one is no news.
            if (!std::exchange(saw_unconfirmed_, true)) return;
            if (lock.holders.empty()) owners.clear();
        } else {
            saw_unconfirmed_ = false;
        }
        plan_after(lock, seen.sent);
        if (owners == reported_) return;
        reported_ = std::move(owners);
        // Only a guess, as seats and weights count too. A wrong one costs one more look.
        counts_.assign(counts_.size(), static_cast<std::int64_t>(lock.holders.size()));
        deliver(std::move(lock));
    }

    // A count is taken before the look that it leads to, so no change falls between the two.
    void compare_counts(const std::vector<Reply>& counts) {
        bool changed = false;
        for (std::size_t server = 0; server < counts.size(); ++server) {
            if (counts[server].type != Reply::Type::integer) continue;
            changed = changed || counts_[server] != counts[server].integer;
            counts_[server] = counts[server].integer;
        }
        if (!changed) return;
        counts_until_ = Time::min();
        look(Depth::full);
    }

    void plan_after(const LockInfo& lock, Time seen_at) {
        server_time_ = lock.server_time;
        first_expiry_ = never;
        for (const HolderInfo& holder : lock.holders) {
            if (!holder.time_left) continue;
            const Millis left = std::min<Millis>(*holder.time_left, std::chrono::hours{24 * 365});
            first_expiry_ = std::min(first_expiry_, seen_at + left);
        }
        // At random, or watches that saw the same change would all read the holders together.
        const Duration longest = pause_per_holder * static_cast<Duration::rep>(lock.holders.size());
        const Duration pause =
            longest - longest * static_cast<int>(runtime_.random_below(64)) / 128;
        counts_until_ = longest > poll_interval ? seen_at + pause : Time::min();
    }

    void report_out_of_touch() {
        if (delivering_) return;
        LockInfo lock{name_};
        lock.server_time = server_time_;
        lock.out_of_touch = true;
        first_expiry_ = never;
        reported_.reset();
        deliver(std::move(lock));
    }

    void deliver(LockInfo lock) {
        news_ = std::move(lock);
        delivering_ = true;
        notifier_->post(shared_from_this());
    }

    void run() noexcept override {
        const std::lock_guard lock{calling_};
        // The callback may end its own watch.
        if (const auto callback = callback_) notifier_->guard(name_, [&] { (*callback)(news_); });
        delivering_ = false;
    }

    Deployment& deployment_;
    Runtime& runtime_;
    const std::shared_ptr<Notifier> notifier_;
    const std::string name_;
    const RequestPtr full_request_;
    const RequestPtr brief_request_;
    const RequestPtr count_request_;
    Timer timer_;
    // Weak, because after a failed allocation the engine drops requests without answering them.
    std::vector<std::weak_ptr<Look>> unanswered_{deployment_.size()};
    std::uint64_t looks_ = 0;
    std::uint64_t latest_concluded_ = 0;
    std::optional<std::vector<std::string>> reported_;  // The owners that the callback knows of.
    bool warned_ = false;
    bool master_in_doubt_ = false;  // And the observer has been told so.
    bool saw_unconfirmed_ = false;
    // What each server should count, while the reported holders stay.
    std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(deployment_.size());
    Time counts_until_ = Time::min();  // Until then, a poll only counts.
    Time heard_at_{};                  // When a majority last answered.

    // Of the latest look at the holders.
    std::chrono::system_clock::time_point server_time_;
    Time first_expiry_ = never;

    std::atomic<bool> delivering_{false};  // While set, the callback thread owns `news_`.
    LockInfo news_;
    std::recursive_mutex calling_;
    std::shared_ptr<WatchCallback> callback_;
};

}  // namespace detail

Watch Client::watch(std::string_view name, WatchCallback callback) const {
    detail::check_name(name);
    if (!callback) throw Error{Errc::invalid_argument, "watch needs a callback"};
    const std::shared_ptr<detail::Core> core = core_;  // The callback may destroy this object.
    core->check_process();
    const auto watcher = std::make_shared<detail::Watcher>(*core, name, std::move(callback));
    Watch watch = detail::Access::watch(core, watcher);
    if (!core->reactor().run([&] { watcher->poll(); })) throw std::bad_alloc{};
    return watch;
}

Watch& Watch::operator=(Watch&& other) noexcept {
    if (this != &other) {
        stop();
        core_ = std::move(other.core_);
        watcher_ = std::move(other.watcher_);
    }
    return *this;
}

void Watch::stop() noexcept {
    const std::shared_ptr<detail::Core> core = std::move(core_);
    const std::shared_ptr<detail::Watcher> watcher = std::move(watcher_);
    if (!watcher) return;
    if (core->inherited()) {
        // A forked child leaks the watch, as it does the client, because its timer belongs to the
        // reactor.
        std::ignore = new (std::nothrow) std::shared_ptr<detail::Watcher>{watcher};
        return;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
    }
    core->reactor().run([&] { watcher->stop(); });
    watcher->silence();
}

}  // namespace redlock
