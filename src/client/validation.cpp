#include "client/validation.hpp"

#include <algorithm>

#include "deployment/keys.hpp"
#include "deployment/slot.hpp"
#include "locks/kinds.hpp"

namespace redlock::detail {
namespace {

constexpr std::size_t longest_name = 1024;
constexpr std::size_t longest_note = 256;
constexpr std::size_t longest_label = 64;
/// Each permit of a hold is a member on Redis, which every renewal writes.
constexpr std::size_t most_weight = 10'000;
/// So that a few heavy holders cannot keep the server busy for long enough to cost others a lease.
constexpr std::size_t most_weighted_permits = 100'000;
constexpr Millis day = 24h;

[[noreturn]] void refuse(const std::string& why) { throw Error{Errc::invalid_argument, why}; }

void check_range(const char* what, Millis value, Millis least, Millis most,
                 const char* reason = "") {
    if (value >= least && value <= most) return;
    refuse(std::string{what} + " is " + std::to_string(value.count()) + " ms; it must be from " +
           describe(least) + " to " + std::to_string(most / day) + " days" + reason);
}

void check_guard(const char* what, Duration duration, Duration guard) {
    if (guard == 0s || duration <= guard) return;
    refuse(std::string{what} + " of " + describe(duration) + " is above the restart_guard of " +
           describe(guard) + "; shorten it, or raise the guard on every client");
}

void check_text(const char* what, std::string_view text) {
    if (text.size() > longest_name) {
        refuse(std::string{what} + " is too long: " + std::to_string(text.size()) +
               " bytes, and the limit is 1024");
    }
    if (contains(text, marker)) {
        refuse(std::string{what} + " " + quote(text) + " contains the reserved " + quote(marker));
    }
}

}  // namespace

void check_name(std::string_view name) {
    if (name.empty()) refuse("a lock's name is empty");
    check_text("a lock's name", name);
}

void check_count(const char* what, std::size_t count, std::size_t most) {
    if (count >= 1 && count <= most) return;
    refuse(std::string{what} + " is " + std::to_string(count) + "; it must be from 1 to " +
           std::to_string(most));
}

void check_permits(std::size_t permits, const LockOptions& options) {
    if (permits == 0 && !options.resizable)
        refuse(
            "the number of permits is 0; it must be from 1 to 1000000, unless the semaphore is "
            "resizable");
    if (permits > 0) check_count("the number of permits", permits, most_shares);
}

void check_weight(std::size_t weight, const LockSpec& semaphore, const Core& client) {
    const std::size_t count = permits_of(semaphore)->count;
    const bool paused = count == 0;
    if (weight > count && !paused) {
        refuse("the weight of " + std::to_string(weight) + " is above the " +
               std::to_string(count) + " permits of " + quote(semaphore.name()));
    }
    check_count("the weight", weight, most_weight);
    if (weight > 1) {
        check_count("with weights, the number of permits", std::max<std::size_t>(count, 1),
                    most_weighted_permits);
    }
    if (weight > 1 && client.quorum_size() > 0) {
        refuse(
            "a weight cannot be had on a quorum: its servers see arrivals in different orders, so "
            "light callers could starve a heavy one");
    }
}

std::string checked_holder(std::string_view holder) {
    std::string label = lower(trim(holder));
    std::string_view host = label;
    if (!to_integer(take_until(host, '@')) || !contains(label, "@") || contains(host, " ")) {
        refuse("the holder " + quote(holder) + " is not a label such as 4121@web-1/9c41e07b");
    }
    return label;
}

void check_period(Millis period) { check_range("the period", period, 10ms, 366 * day); }

void check_memory(Millis memory) {
    check_range("the time to remember a run", memory, 10ms, 366 * day);
}

void check_extension(Duration duration, const Deployment& deployment) {
    check_range("the extension",
                std::chrono::ceil<Millis>(std::min<Duration>(duration, 36500 * day)), 1ms,
                longest_lease);
    check_guard("an extension", duration, deployment.restart_guard());
}

// The other options are about waiting and reporting, and a re-entry does neither.
void check_reentry(const LockSpec& held, const LockSpec& asked) {
    const LockOptions& outer = held.options;
    const LockOptions& inner = asked.options;
    const bool any_lease = renews_without_end(inner);
    const char* option = inner.auto_renew != outer.auto_renew              ? "auto_renew"
                         : inner.max_renewals != outer.max_renewals        ? "max_renewals"
                         : inner.lease != outer.lease && !any_lease        ? "lease"
                         : inner.redisson && !outer.redisson               ? "redisson"
                         : !inner.note.empty() && inner.note != outer.note ? "note"
                                                                           : nullptr;
    if (option == nullptr) return;
    refuse("lock " + quote(asked.name()) + ": this thread holds it with another " + option +
           ", and a re-entry shares that hold; give both the same options");
}

void check_options(const ClientOptions& options) {
    const std::string& prefix = options.key_prefix;
    check_text("key_prefix", prefix);
    // It would spoil the hash tags that keep a lock's keys in one slot.
    if (contains(prefix, "{") && hashed_part(prefix) == prefix) {
        refuse("key_prefix " + quote(prefix) + " has a { that starts no whole hash tag");
    }
    check_range("restart_guard", options.restart_guard, 0ms, longest_lease);
    check_range("connect_timeout", options.connect_timeout, 1ms, longest_lease);
    check_range("command_timeout", options.command_timeout, 1ms, longest_lease);
    check_range("outage_timeout", options.outage_timeout, 0ms, longest_lease);
    if (options.grace != 0ms) {
        check_range("grace", options.grace, 1s, longest_lease, ", or 0 to turn it off");
    }
    if (options.min_replicas < 0) refuse("min_replicas is negative");
    // Redis takes no other characters in a connection's name.
    const std::string& label = options.label;
    if (label.size() > longest_label ||
        !std::all_of(label.begin(), label.end(), [](char c) { return c > ' ' && c <= '~'; })) {
        refuse("the label " + quote(label) +
               " must be up to 64 ASCII letters, digits and punctuation marks, with no space");
    }
}

void check_options(const LockSpec& lock, const Core& client) {
    const LockOptions& options = lock.options;
    if (options.redisson && !is_recursive(lock)) {
        refuse("the option redisson needs a recursive_mutex; Redisson shares no other kind's key");
    }
    check_range("the lease", options.lease, 10ms, longest_lease,
                ", since 1% and 2 ms of it go to clock drift");
    const bool quorum = client.quorum_size() > 0;
    if (quorum) check_guard("a lease", options.lease, client.options().restart_guard);
    check_range("retry_delay", options.retry_delay, 1ms, longest_lease);
    check_range("max_retry_delay", options.max_retry_delay, 1ms, longest_lease);
    if (options.note.size() > longest_note) {
        refuse("the note is too long: " + std::to_string(options.note.size()) +
               " bytes, and the limit is 256");
    }
    if (options.fair && options.wait != Wait::queue) refuse("fair needs Wait::queue");
    if (options.fair && quorum) {
        refuse("fair cannot be had on a quorum, whose servers see arrivals in different orders");
    }
}

void check_options(const PoolOptions& options, const Core& client) {
    check_options(mutex_spec(options.lock), client);
    check_count("a pool's capacity", options.capacity, 10'000'000);
    check_range("idle_timeout", options.idle_timeout, 1ms, longest_lease);
    check_range("max_hold", options.max_hold, 1ms, longest_lease);
    if (!renews_without_end(options.lock) || options.lock.fair) {
        refuse("a pool's locks need auto_renew, without max_renewals or fair");
    }
}

}  // namespace redlock::detail
