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

/// Polls one lock. A message for each change would slow those who lock, and an expiry sends none. A
/// poll reads only the lock's key. After a change, a second one reads the queue too.
///
/// All members but `run` and `silence` run under the reactor's mutex.
class Watcher final : public Job, public std::enable_shared_from_this<Watcher> {
public:
    Watcher(Core& core, std::string_view name, WatchCallback callback)
        : deployment_{core.deployment()},
          runtime_{core.reactor()},
          notifier_{core.notifier().shared_from_this()},
          name_{name},
          full_request_{operator_call(deployment_, scripts::inspect, name)},
          brief_request_{std::make_shared<Request>(full_request_->with_first_key())},
          timer_{Timer::calling<&Watcher::poll>(runtime_, this)},
          callback_{std::make_shared<WatchCallback>(std::move(callback))} {}

    void poll() {
        timer_.set(runtime_.now() + poll_interval);
        look(!reported_);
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

    struct Look {
        std::uint64_t number;
        bool full;
        std::vector<Reply> views;
        std::size_t answers = 0;
    };

    std::size_t majority() const { return majority_of(deployment_.size()); }

    void look(bool full) {
        const auto look =
            std::make_shared<Look>(Look{++looks_, full, std::vector<Reply>(deployment_.size())});
        for (std::size_t server = 0; server < deployment_.size(); ++server) {
            // Looks must not pile up on a server that is slow.
            if (!unanswered_[server].expired()) continue;
            unanswered_[server] = look;
            deployment_.route(server).send(
                full ? full_request_ : brief_request_,
                [self = shared_from_this(), look, server](Outcome outcome) {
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

    // An outage is reported as a server that is down.
    void warn(const Failure& failure) {
        if (!failure.fatal() || std::exchange(warned_, true)) return;
        Event event{EventType::warning, name_};
        event.error = failure.error_code();
        event.message = "lock " + quote(name_) + " cannot be watched: " + failure.message;
        notifier_->report(std::move(event));
    }

    // While a callback is due or running, a change is left for a later poll, so none pile up.
    void conclude(Look& seen) {
        if (seen.number <= latest_concluded_ || delivering_) return;
        latest_concluded_ = seen.number;
        std::vector<std::string> owners = keep_likely_holds(seen.views, majority());
        if (owners == reported_) return;
        if (!seen.full) return look(true);
        news_ = merge_views(name_, seen.views, majority());
        reported_ = std::move(owners);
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
    Timer timer_;
    // Weak, because after a failed allocation the engine drops requests without answering them.
    std::vector<std::weak_ptr<Look>> unanswered_{deployment_.size()};
    std::uint64_t looks_ = 0;
    std::uint64_t latest_concluded_ = 0;
    std::optional<std::vector<std::string>> reported_;  // The owners that the callback knows of.
    bool warned_ = false;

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
