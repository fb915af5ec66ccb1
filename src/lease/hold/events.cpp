#include "lease/hold/events.hpp"

#include <atomic>

#include "lease/hold/hold.hpp"

namespace redlock::detail {
namespace {

/// How long the holder of a lost lease has to notice by itself.
constexpr Duration time_to_heed = 10s;

std::string loss_message(const LeaseState& lease, const char* cause) {
    std::string message = "the lock " + quote(lease.spec->name()) + " was lost: " + cause;
    for (const auto& hold : lease.holds) {
        if (const Failure* failure = hold->renewal_failure()) {
            return message + ". The last renewal failed: " + failure->message;
        }
    }
    return message;
}

}  // namespace

template <class Fill>
bool Events::report(EventType type, const LockSpec& spec, const LeaseState* lease, Time since,
                    const std::optional<Failure>& failure, Fill fill) const noexcept {
    if (!notifier_.observed()) return false;
    try {
        if (type == EventType::requested && !notifier_.admits_request()) return false;
        // A hold that was passed on has the spec of its first user, whose group may differ.
        const std::string& group = (lease != nullptr ? *lease->spec : spec).options.group;
        Event event{type, std::string{spec.name()}, group};
        if (lease != nullptr) event.id = lease->id;
        if (lease != nullptr && lease->granted_at != never) event.token = lease->token;
        if (since != never) event.elapsed = runtime_.now() - since;
        if (failure) event.error = failure->error_code();
        if (failure) event.message = failure->message;
        fill(event);
        notifier_.report(std::move(event));
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

std::uint64_t Events::request(const LockSpec& spec) const noexcept {
    static std::atomic<std::uint64_t> last_id{0};
    std::uint64_t id = 0;
    const auto number = [&id](Event& event) { id = event.id = ++last_id; };
    return report(EventType::requested, spec, nullptr, never, {}, number) ? id : 0;
}

void Events::long_wait(const LockSpec& spec, std::uint64_t id, Time asked) const noexcept {
    report(EventType::still_waiting, spec, nullptr, asked, {}, [&](Event& event) {
        event.id = id;
        event.message = "the lock " + quote(spec.name()) + " has been awaited for " +
                        std::to_string(event.elapsed / 1s) + " s";
    });
}

void Events::result(const LockSpec& spec, std::uint64_t id, const LeaseState* lease, Time asked,
                    const std::optional<Failure>& failure) const noexcept {
    const EventType type = lease != nullptr ? EventType::acquired
                           : failure        ? EventType::failed
                                            : EventType::busy;
    report(type, spec, lease, asked, failure, [id](Event& event) { event.id = id; });
}

void Events::renewal(const LockSpec& spec, const LeaseState* user, Time sent,
                     const std::optional<Failure>& failure) const noexcept {
    const EventType type = failure ? EventType::renewal_failed : EventType::renewed;
    report(type, spec, user, sent, failure, [](Event&) {});
}

void Events::loss(LeaseState& lease, const char* cause) const noexcept {
    report(EventType::lost, *lease.spec, &lease, lease.granted_at, {}, [&](Event& event) {
        event.error = Errc::lost;
        event.message = loss_message(lease, cause);
        for (const auto& hold : lease.holds) {
            const Life* const life = hold->record()->life_on(0);
            if (life == nullptr || runtime_.now() < life->sure_until) continue;
            event.server = hold->record()->session().deployment.location(0).label();
        }
    });
    if (notifier_.observed()) return;
    try {
        lease.untold_loss = std::make_unique<std::string>(loss_message(lease, cause));
        runtime_.after(time_to_heed, [this, kept = lease.weak_from_this()] {
            if (const LeasePtr still_there = kept.lock()) complain_unless_heeded(*still_there);
        });
    } catch (const std::bad_alloc&) {
        // The line is dropped, as an event would be.
    }
}

void Events::release(LeaseState& lease, Time at, ReleaseStatus status) const noexcept {
    report(EventType::released, *lease.spec, &lease, never, {}, [&](Event& event) {
        event.elapsed = at - lease.granted_at;
        event.status = status;
    });
    complain_unless_heeded(lease);
}

void Events::complain_unless_heeded(LeaseState& lease) const noexcept {
    const auto message = std::move(lease.untold_loss);
    if (!message || lease.loss_known || lease.release_read || lease.undelivered) return;
    notifier_.complain(EventType::lost, *message);
}

}  // namespace redlock::detail
