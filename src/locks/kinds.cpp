#include "locks/kinds.hpp"

#include "deployment/slot.hpp"
#include "io/text.hpp"
#include "locks/scripts.hpp"

namespace redlock::detail {
namespace {

using namespace scripts;

using Sharing = Kind::Sharing;

constexpr Kind::Scripts for_mutex{"mutex",       mutex_acquire, mutex_renew,  mutex_fence,
                                  mutex_reclaim, mutex_release, mutex_places, mutex_succeed};
constexpr Kind::Scripts for_recursive{"recursive",      recursive_acquire, recursive_renew,
                                      recursive_fence,  recursive_reclaim, recursive_release,
                                      recursive_places, recursive_succeed};
constexpr Kind::Scripts for_shares{"shares",       shares_acquire, shares_renew,  shares_fence,
                                   shares_reclaim, shares_release, shares_places, shares_succeed};
constexpr Kind::Scripts for_period{"period",       period_acquire, period_renew,  period_fence,
                                   period_reclaim, period_release, period_places, period_succeed};
constexpr Kind::Scripts for_once{"once",       once_acquire, once_renew,  once_fence,
                                 once_reclaim, once_release, once_places, once_succeed};

constexpr Kind mutex{for_mutex, Sharing::passed_on};
constexpr Kind writer{for_mutex, Sharing::passed_on, Kind::Seats::none, true};
constexpr Kind recursive{for_recursive, Sharing::passed_on};
constexpr Kind reader{for_shares, Sharing::together};
constexpr Kind permit{for_shares, Sharing::counted, Kind::Seats::on_a_quorum};
constexpr Kind heavy_permit{for_shares, Sharing::counted, Kind::Seats::on_a_quorum, true};
constexpr Kind run{for_period, Sharing::job, Kind::Seats::always, true};
constexpr Kind only_run{for_once, Sharing::job, Kind::Seats::none, true};

LockSpec spec_of(const Kind& kind, const LockOptions& options, std::string rule = {}) {
    LockSpec spec{&kind};
    spec.rule = std::move(rule);
    spec.options = options;
    return spec;
}

LockSpec job_spec(const Kind& kind, const LockOptions& options, Millis time, OnCrash on_crash) {
    const bool skips = on_crash == OnCrash::skip;
    LockSpec spec =
        spec_of(kind, options, std::to_string(time.count()) + (skips ? " skip" : " retry"));
    spec.crash_counts = skips;
    return spec;
}

}  // namespace

LockSpec mutex_spec(const LockOptions& options) { return spec_of(mutex, options); }

LockSpec recursive_spec(const LockOptions& options) { return spec_of(recursive, options); }

LockSpec writer_spec(const LockOptions& options) { return spec_of(writer, options); }

LockSpec reader_spec(const LockOptions& options) { return spec_of(reader, options); }

LockSpec permit_spec(const LockOptions& options, std::size_t permits, bool lone_voter) {
    LockSpec spec = spec_of(permit, options, std::to_string(permits) + (lone_voter ? " lone" : ""));
    if (options.resizable) spec.rule += " resizable";
    spec.permits = static_cast<std::uint32_t>(permits);
    return spec;
}

LockSpec weighted_spec(LockSpec permits, std::size_t weight) {
    if (weight == 1) return permits;
    permits.kind = &heavy_permit;
    permits.rule += " weight=" + std::to_string(weight);
    permits.weight = static_cast<std::uint16_t>(weight);
    return permits;
}

LockSpec period_spec(const LockOptions& options, Millis period, OnCrash on_crash) {
    LockSpec spec = job_spec(run, options, period, on_crash);
    spec.period = period;
    return spec;
}

LockSpec once_spec(const LockOptions& options, Millis memory, OnCrash on_crash) {
    return job_spec(only_run, options, memory, on_crash);
}

SpecPtr named(LockSpec spec, std::string_view prefix, std::string_view name) {
    spec.key.reserve(prefix.size() + name.size());
    spec.key.assign(prefix).append(name);
    spec.prefix_size = static_cast<std::uint16_t>(prefix.size());
    spec.key_hash = std::hash<std::string>{}(spec.key);
    spec.slot = slot_of(spec.key);
    if (is_recursive(spec) && spec.options.redisson) {
        spec.rule =
            "redisson_lock__channel:" + (contains(spec.key, "{") ? spec.key : '{' + spec.key + '}');
        spec.rule_is_channel = true;
    }
    return std::make_shared<const LockSpec>(std::move(spec));
}

SpecPtr succeeding(LockSpec spec, Predecessor predecessor) {
    spec.predecessor = std::make_shared<const Predecessor>(std::move(predecessor));
    spec.pool = nullptr;
    // It pauses only between the rounds of a contest.
    spec.options.fair = false;
    spec.options.wait = Wait::retry;
    spec.options.retry_delay = 1ms;
    return std::make_shared<const LockSpec>(std::move(spec));
}

std::string identity_of(const LockSpec& spec) {
    std::string_view rule = spec.rule;
    if (spec.options.resizable && spec.kind->sharing == Sharing::counted) take_until(rule, ' ');
    return std::string{spec.kind->scripts.name}.append(",").append(rule) + ',' +
           std::to_string(spec.key.size()) + ',' + spec.key;
}

bool is_mutex(const LockSpec& spec) { return spec.kind == &mutex || spec.kind == &writer; }

bool is_recursive(const LockSpec& spec) { return spec.kind == &recursive; }

}  // namespace redlock::detail
