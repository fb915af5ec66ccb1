#include <condition_variable>
#include <mutex>

#include "client/access.hpp"
#include "client/targets.hpp"
#include "deployment/vote.hpp"
#include "locks/kinds.hpp"

namespace redlock {
namespace detail {
namespace {

/// A wait with a deadline rides out any outage, where an endless one has `outage_timeout`.
constexpr Duration campaign_length = std::chrono::hours{24 * 365};
constexpr Duration pause_after_refusal = 500ms;

}  // namespace

/// What the threads of one candidate wait on. Callbacks share it, so it must not own the client.
/// A release waits for loss callbacks, which take the mutex, so never release under the mutex.
class ElectionSignals {
public:
    template <class Change>
    void announce(Change change) {
        const std::lock_guard lock{mutex_};
        change();
        changed_.notify_all();
    }
    template <class Condition>
    bool await(Duration wait, Condition condition) {
        std::unique_lock lock{mutex_};
        if (wait != Duration::max()) return changed_.wait_for(lock, wait, condition);
        changed_.wait(lock, condition);
        return true;
    }

    std::atomic<bool> resigned{false};

private:
    std::mutex mutex_;
    std::condition_variable changed_;
};

struct TermState {
    TermState(std::shared_ptr<ElectionSignals> shared, LeaseView view)
        : signals{std::move(shared)}, lease{std::move(view)} {}

    // The lease comes first, since asking it is what heeds a loss.
    bool is_over() const { return !lease.held() || signals->resigned; }

    const std::shared_ptr<ElectionSignals> signals;
    const LeaseView lease;
    std::atomic<bool> hears_of_loss{false};
};

class Candidacy {
public:
    Candidacy(const Client& client, const Acquirable& lock) : client_{client}, lock_{lock} {}

    void run(const Callback<const Term&>& lead) const {
        core().check_process();
        while (!signals_->resigned) {
            TermLease held{*signals_, campaign()};
            const auto term = std::make_shared<TermState>(signals_, held.lease.view());
            if (!term->is_over()) lead(Access::make<Term>(term));
        }
        // The program may exit next, and the others should not have to wait for a lease to expire.
        if (core().running()) core().drain();
    }

    void resign() const noexcept {
        if (!core().inherited()) signals_->announce([this] { signals_->resigned = true; });
    }

    std::optional<HolderInfo> leader() const {
        const std::size_t majority = majority_of(core().deployment().size());
        for (HolderInfo& holder : client_.inspect(lock_.name()).holders) {
            if (holder.servers >= majority && !holder.unconfirmed) return std::move(holder);
        }
        return std::nullopt;
    }

private:
    /// Owns a term's lease. A release runs no loss callback, so this wakes the threads that still
    /// wait on copies of the term.
    struct TermLease {
        ~TermLease() {
            const bool inherited = Access::core(lease) && Access::core(lease)->inherited();
            lease = {};
            if (!inherited) signals.announce([] {});
        }

        ElectionSignals& signals;
        Lease lease;
    };

    Core& core() const { return *Access::target(lock_).core; }

    /// Waits for the name. The lease is empty after a resignation.
    Lease campaign() const {
        bool warned = false;
        while (!signals_->resigned) {
            try {
                if (Lease lease = wait_for_name().get()) return lease;
            } catch (const Error& error) {
                if (signals_->resigned) break;
                if (error.errc() != Errc::unavailable && error.errc() != Errc::server) throw;
                if (!std::exchange(warned, true)) warn(error);
                signals_->await(pause_after_refusal, [this] { return signals_->resigned.load(); });
            }
        }
        return {};
    }

    AcquireResult wait_for_name() const {
        const auto result = std::make_shared<std::optional<AcquireResult>>();
        const PendingAcquire pending = lock_.async_acquire_with(
            campaign_length,
            [result, signals = signals_](AcquireResult outcome) {
                signals->announce([&] { *result = std::move(outcome); });
            },
            AsyncOptions{Delivery::at_once});
        signals_->await(Duration::max(), [&] { return *result || signals_->resigned; });
        pending.cancel();
        signals_->await(Duration::max(), [&] { return result->has_value(); });
        return std::move(**result);
    }

    void warn(const Error& error) const {
        Event event{EventType::warning, lock_.name()};
        event.error = error.code();
        event.message = std::string{"the election goes on, but for now "} + error.what();
        core().notifier().report(std::move(event));
    }

    const Client client_;
    const Acquirable lock_;
    const std::shared_ptr<ElectionSignals> signals_ = std::make_shared<ElectionSignals>();
};

}  // namespace detail

bool Term::wait_for(Timeout wait) const {
    const std::shared_ptr<detail::TermState> term = state_;
    if (term->is_over()) return false;
    if (wait.value() == detail::Duration::zero()) return true;
    // Not before the first wait: a callback counts as heeding the loss, and a leader that never
    // looks at its term should get the line on standard error.
    if (!term->hears_of_loss) {
        term->lease.on_lost_at_once([signals = term->signals] { signals->announce([] {}); });
        term->hears_of_loss = true;
    }
    return !term->signals->await(wait.value(), [&] { return term->is_over(); });
}

LeaseView Term::lease() const noexcept { return state_->lease; }

// Another thread may destroy this object once it has resigned, so each call shares the candidacy.

void Election::run(const Callback<const Term&>& lead) const {
    if (!lead) throw Error{Errc::invalid_argument, "an election's run needs a function"};
    const auto candidacy = candidacy_;
    candidacy->run(lead);
}

void Election::resign() const noexcept {
    const auto candidacy = candidacy_;
    candidacy->resign();
}

std::optional<HolderInfo> Election::leader() const { return candidacy_->leader(); }

Election Client::election(std::string_view name, const LockOptions& options) const {
    using namespace detail;
    const auto lock = Access::make<Acquirable>(handle_for(core_, election_spec(options), name));
    return Access::make<Election>(std::make_shared<Candidacy>(*this, lock));
}

}  // namespace redlock
