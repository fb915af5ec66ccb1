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

LockSpec spec_of(const Kind& kind, const LockOptions& options) {
    // It is never destroyed, so that locks work while the program exits.
    static const auto* const none = new KindSettings;
    return {&kind, {std::shared_ptr<void>{}, none}, options};
}

/// A mutex whose holders publish their tokens at once. Its owner ids say so, since readers could
/// not otherwise tell an unconfirmed grant from a hold of release 1.1, which publishes nothing.
LockSpec confirming_spec(const LockOptions& options) {
    return {&mutex, std::make_shared<const KindSettings>(KindSettings{{}, "confirms=1 "}), options};
}

/// The rule of shares.lua, less the count.
std::string rule_after_count(const PermitSettings& permits) {
    return std::string{permits.lone_voter ? " lone" : ""} +
           (permits.resizable ? " resizable" : "") +
           (permits.weight > 1 ? " weight=" + std::to_string(permits.weight) : "");
}

std::shared_ptr<const KindSettings> printed(PermitSettings permits) {
    const std::string count = std::to_string(permits.count);
    permits.rule = count + rule_after_count(permits);
    permits.owner_fields =
        permits.weight > 1 ? "weight=" + std::to_string(permits.weight) + ' ' : "";
    if (permits.resizable && permits.count > 0) permits.owner_fields += "permits=" + count + ' ';
    permits.seats = static_cast<std::uint32_t>(std::max<std::size_t>(permits.count, 1));
    return std::make_shared<const PermitSettings>(std::move(permits));
}

std::shared_ptr<const KindSettings> job_settings(Millis time, bool periodic, OnCrash on_crash) {
    KindSettings job;
    (periodic ? job.period : job.memory) = time;
    job.crash_counts = on_crash == OnCrash::skip;
    job.rule = std::to_string(time.count()) + (job.crash_counts ? " skip" : " retry");
    return std::make_shared<const KindSettings>(std::move(job));
}

}  // namespace

LockSpec mutex_spec(const LockOptions& options) {
    return options.note.empty() ? spec_of(mutex, options) : confirming_spec(options);
}

LockSpec election_spec(const LockOptions& options) {
    LockSpec spec = confirming_spec(options);
    spec.election = true;
    return spec;
}

LockSpec recursive_spec(const LockOptions& options) { return spec_of(recursive, options); }

LockSpec writer_spec(const LockOptions& options) { return spec_of(writer, options); }

LockSpec reader_spec(const LockOptions& options) { return spec_of(reader, options); }

LockSpec permit_spec(const LockOptions& options, std::size_t permits, bool lone_voter) {
    return {&permit, printed({{}, permits, 1, lone_voter, options.resizable}), options};
}

LockSpec weighted_spec(LockSpec permits, std::size_t weight) {
    PermitSettings settings = *permits_of(permits);
    settings.weight = weight;
    permits.kind = weight > 1 ? &heavy_permit : &permit;
    permits.settings = printed(std::move(settings));
    return permits;
}

LockSpec period_spec(const LockOptions& options, Millis period, OnCrash on_crash) {
    return {&run, job_settings(period, true, on_crash), options};
}

LockSpec once_spec(const LockOptions& options, Millis memory, OnCrash on_crash) {
    return {&only_run, job_settings(memory, false, on_crash), options};
}

SpecPtr named(LockSpec spec, std::string_view prefix, std::string_view name) {
    spec.key.reserve(prefix.size() + name.size());
    spec.key.assign(prefix).append(name);
    spec.prefix_size = static_cast<std::uint16_t>(prefix.size());
    spec.key_hash = std::hash<std::string>{}(spec.key);
    spec.slot = slot_of(spec.key);
    if (is_recursive(spec) && spec.options.redisson) {
        const std::string channel =
            "redisson_lock__channel:" + (contains(spec.key, "{") ? spec.key : '{' + spec.key + '}');
        spec.settings = std::make_shared<const KindSettings>(KindSettings{channel, {}, channel});
    }
    return std::make_shared<const LockSpec>(std::move(spec));
}

const PermitSettings* permits_of(const LockSpec& spec) {
    const bool counted = spec.kind->sharing == Sharing::counted;
    return counted ? static_cast<const PermitSettings*>(spec.settings.get()) : nullptr;
}

std::string describe_conflict(const LockSpec& spec, std::string_view theirs) {
    const PermitSettings* const permits = permits_of(spec);
    return "other clients hold it with " + std::string{theirs} + ", and this one asks for " +
           (permits != nullptr
                ? std::to_string(permits->count) + "; make them agree, or make it resizable"
                : std::to_string(spec.settings->period.count()) + "; make them agree");
}

std::string identity_of(const LockSpec& spec) {
    const PermitSettings* const permits = permits_of(spec);
    const std::string rule = permits != nullptr && permits->resizable
                                 ? rule_after_count(*permits).substr(1)
                                 : spec.rule();
    return std::string{spec.kind->scripts.name}.append(",").append(rule) + ',' +
           std::to_string(spec.key.size()) + ',' + spec.key;
}

bool is_mutex(const LockSpec& spec) { return spec.kind == &mutex || spec.kind == &writer; }

bool is_recursive(const LockSpec& spec) { return spec.kind == &recursive; }

}  // namespace redlock::detail
