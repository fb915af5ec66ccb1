#include <redlock/prometheus.hpp>

#include <chrono>
#include <limits>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <redlock/error.hpp>

#include "text/utf8.hpp"

namespace redlock {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using prometheus::Registry;

// Keeps a program that uses lock names as groups from flooding Prometheus.
constexpr std::size_t max_groups = 100;

double seconds(std::chrono::nanoseconds time) {
    return std::chrono::duration<double>{time}.count();
}

/// Registering a name again gives the family that the registry already has.
struct Families {
    Registry& registry;

    Family<Histogram>& wait = add(prometheus::BuildHistogram(), "wait_seconds",
                                  "Time from asking for a lock to any outcome.");
    Family<Histogram>& hold = add(prometheus::BuildHistogram(), "hold_seconds",
                                  "Time from getting a lock to releasing or losing it.");
    Family<Counter>& acquisitions =
        add(prometheus::BuildCounter(), "acquisitions_total", "Requests for a lock, by outcome.");
    Family<Counter>& renewals =
        add(prometheus::BuildCounter(), "renewals_total", "Renewals and extensions, by outcome.");
    Family<Counter>& losses =
        add(prometheus::BuildCounter(), "losses_total", "Leases lost before their release.");
    Family<Gauge>& held = add(prometheus::BuildGauge(), "held", "Locks held now.");
    Family<Gauge>& waiters =
        add(prometheus::BuildGauge(), "waiters", "Requests that have no outcome yet.");
    Family<Gauge>& oldest = add(prometheus::BuildGauge(), "oldest_hold_timestamp_seconds",
                                "Unix time at which the oldest hold began; NaN if there is none.");
    Family<Gauge>& oldest_wait =
        add(prometheus::BuildGauge(), "oldest_wait_timestamp_seconds",
            "Unix time at which the oldest wait began; NaN if none has lasted 10 s.");
    Family<Gauge>& server_up = add(prometheus::BuildGauge(), "server_up",
                                   "1 if the server can be used, and 0 if it cannot.");

    template <class Builder>
    auto add(Builder builder, const std::string& name, const std::string& help)
        -> decltype(builder.Register(registry)) {
        return builder.Name("redis_lock_" + name).Help(help).Register(registry);
    }
};

/// The series of one group. All start together at zero, as `increase()` needs an earlier sample.
class Group {
public:
    Group(const Families& families, const std::string& name)
        : wait_{families.wait.Add(
              {{"group", name}},
              Histogram::BucketBoundaries{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                          0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60})},
          hold_{families.hold.Add(
              {{"group", name}},
              Histogram::BucketBoundaries{0.0001, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30,
                                          60, 300, 900, 3600})},
          acquired_{outcome(families.acquisitions, name, "acquired")},
          busy_{outcome(families.acquisitions, name, "busy")},
          cancelled_{outcome(families.acquisitions, name, "cancelled")},
          unavailable_{outcome(families.acquisitions, name, "unavailable")},
          error_{outcome(families.acquisitions, name, "error")},
          renewed_{outcome(families.renewals, name, "renewed")},
          renewal_failed_{outcome(families.renewals, name, "failed")},
          losses_{families.losses.Add({{"group", name}})},
          held_{families.held.Add({{"group", name}})},
          waiters_{families.waiters.Add({{"group", name}})},
          oldest_{families.oldest.Add({{"group", name}})},
          oldest_wait_{families.oldest_wait.Add({{"group", name}})} {
        publish_holds();
        publish_waits();
    }

    void record(const Event& event) {
        switch (event.type) {
            case EventType::requested: waiters_.Increment(); break;
            case EventType::still_waiting: note_long_wait(event); break;
            case EventType::acquired:
                end_wait(event, acquired_);
                begin_hold(event);
                break;
            case EventType::busy: end_wait(event, busy_); break;
            case EventType::failed: end_wait(event, failure(event.error)); break;
            case EventType::renewed: renewed_.Increment(); break;
            case EventType::renewal_failed: renewal_failed_.Increment(); break;
            case EventType::lost:
                // An observer that is far behind hears only of the loss, not of its request.
                if (event.id == 0) losses_.Increment();
                end_hold(event);
                break;
            case EventType::released: end_hold(event); break;
            default: break;
        }
    }

private:
    static Counter& outcome(Family<Counter>& family, const std::string& group, const char* name) {
        return family.Add({{"group", group}, {"outcome", name}});
    }

    Counter& failure(std::error_code error) {
        if (error == Errc::cancelled) return cancelled_;
        return error == Errc::unavailable ? unavailable_ : error_;
    }

    void end_wait(const Event& event, Counter& outcome) {
        waiters_.Decrement();
        wait_.Observe(seconds(event.elapsed));
        outcome.Increment();
        if (const auto wait = long_waits_.find(event.id); wait != long_waits_.end()) {
            wait_starts_.erase(wait->second);
            long_waits_.erase(wait);
            publish_waits();
        }
    }

    void note_long_wait(const Event& event) {
        if (long_waits_.count(event.id) > 0) return;
        long_waits_[event.id] =
            wait_starts_.insert(seconds(event.time.time_since_epoch()) - seconds(event.elapsed));
        publish_waits();
    }

    void publish_waits() {
        oldest_wait_.Set(wait_starts_.empty() ? std::numeric_limits<double>::quiet_NaN()
                                              : *wait_starts_.begin());
    }

    void begin_hold(const Event& event) {
        const double now = seconds(std::chrono::system_clock::now().time_since_epoch());
        holds_[event.id] = starts_.insert(starts_.end(), now);
        publish_holds();
    }

    // A hold ends at its loss, so the release that follows one finds nothing here.
    void end_hold(const Event& event) {
        const auto hold = holds_.find(event.id);
        if (hold == holds_.end()) return;
        starts_.erase(hold->second);
        holds_.erase(hold);
        publish_holds();
        hold_.Observe(seconds(event.elapsed));
        if (event.type == EventType::lost || event.status == ReleaseStatus::lost) {
            losses_.Increment();
        }
    }

    // A registry runs none of our code at a scrape, so an age would go stale. A start does not.
    void publish_holds() {
        held_.Set(static_cast<double>(starts_.size()));
        oldest_.Set(starts_.empty() ? std::numeric_limits<double>::quiet_NaN() : starts_.front());
    }

    Histogram& wait_;
    Histogram& hold_;
    Counter& acquired_;
    Counter& busy_;
    Counter& cancelled_;
    Counter& unavailable_;
    Counter& error_;
    Counter& renewed_;
    Counter& renewal_failed_;
    Counter& losses_;
    Gauge& held_;
    Gauge& waiters_;
    Gauge& oldest_;
    Gauge& oldest_wait_;
    std::multiset<double> wait_starts_;
    std::unordered_map<std::uint64_t, std::multiset<double>::iterator> long_waits_;
    std::list<double> starts_;  // Oldest first.
    std::unordered_map<std::uint64_t, std::list<double>::iterator> holds_;
};

/// All that one registry is told. Thread-safe, as each client calls from a thread of its own.
class Metrics {
public:
    explicit Metrics(std::shared_ptr<Registry> registry)
        : registry_{std::move(registry)}, families_{*registry_} {}

    void record(const Event& event) {
        const std::lock_guard guard{mutex_};
        if (event.type == EventType::server_up || event.type == EventType::server_down) {
            families_.server_up.Add({{"server", utf8::repaired(event.server)}})
                .Set(event.type == EventType::server_up ? 1 : 0);
        } else if (event.id != 0 || event.type == EventType::lost) {
            group(event.group).record(event);
        }
    }

private:
    Group& group(const std::string& given) {
        // One label that is not UTF-8 makes Prometheus refuse the application's whole scrape.
        std::string name = given.empty() ? "default" : utf8::repaired(given);
        if (groups_.size() >= max_groups && groups_.count(name) == 0) name = "other";
        return groups_.try_emplace(name, families_, name).first->second;
    }

    std::shared_ptr<Registry> registry_;
    Families families_;
    std::mutex mutex_;
    std::map<std::string, Group> groups_;
};

/// Observers of one registry share their state: the oldest hold is the oldest of them all.
std::shared_ptr<Metrics> metrics_of(std::shared_ptr<Registry> registry) {
    static std::mutex mutex;
    static std::map<const Registry*, std::weak_ptr<Metrics>> known;
    const std::lock_guard guard{mutex};
    for (auto entry = known.begin(); entry != known.end();) {
        entry = entry->second.expired() ? known.erase(entry) : std::next(entry);
    }
    auto& entry = known[registry.get()];
    auto metrics = entry.lock();
    if (!metrics) entry = metrics = std::make_shared<Metrics>(std::move(registry));
    return metrics;
}

}  // namespace

Observer prometheus_observer(std::shared_ptr<Registry> registry, Observer next) {
    if (!registry) {
        throw Error{Errc::invalid_argument, "prometheus_observer needs a registry, but got null"};
    }
    return [metrics = metrics_of(std::move(registry)), next = std::move(next)](const Event& event) {
        metrics->record(event);
        if (next) next(event);
    };
}

}  // namespace redlock
