#include "verification/sim/plan.hpp"

#include "locks/kinds.hpp"

namespace redlock::sim {
namespace {

using Theme = Plan::Theme;

LockOptions draw_options(World& world, const Plan& plan) {
    LockOptions options;
    options.lease = world.one_in(4) && !plan.only_restarts ? plan.lease / 2 : plan.lease;
    options.wait = world.pick({Wait::queue, Wait::queue, Wait::backoff, Wait::retry});
    options.retry_delay = plan.lease / 4;
    if (plan.theme == Theme::passing || plan.theme == Theme::pool) return options;
    if (plan.theme == Theme::hand_over) options.wait = Wait::queue;
    options.fair = plan.servers == 1 && options.wait == Wait::queue && world.one_in(3);
    if (plan.theme == Theme::hand_over) return options;
    options.auto_renew = !world.one_in(5);
    if (world.one_in(8)) options.max_renewals = 1;
    return options;
}

LockSpec draw_pooled(World& world, const LockOptions& options) {
    PoolOptions pool;
    pool.capacity = 1 + world.below(2);
    pool.idle_timeout = world.pick({50ms, 700ms});
    pool.max_hold = world.pick({100ms, 2000ms});
    LockSpec spec = mutex_spec(options);
    spec.pool = std::make_shared<Pool>(pool);
    return spec;
}

Want want(const char* kind, const LockSpec& spec, std::initializer_list<const char*> names) {
    Want wanted{kind};
    for (const char* name : names) {
        wanted.label.append(" ").append(name);
        wanted.specs.push_back(named(spec, "", name));
    }
    return wanted;
}

Want shared(const char* kind, const LockSpec& spec, std::size_t capacity) {
    Want wanted = want(kind, spec, {"a"});
    wanted.share = kind;
    wanted.capacity = capacity;
    return wanted;
}

Want leaving(Want first, Want next) {
    first.next = std::make_shared<const Want>(std::move(next));
    return first;
}

/// The themes after `mixed` have every fourth seed.
Theme draw_theme(World& world, std::uint64_t seed) {
    if (seed % 4 == 2)
        return world.pick(
            {Theme::weights, Theme::resizing, Theme::downgrade, Theme::transfer, Theme::transfer});
    return static_cast<Theme>(world.below(static_cast<std::size_t>(Theme::mixed) + 1));
}

}  // namespace

Plan::Plan(World& world, std::uint64_t seed)
    : theme{draw_theme(world, seed)},
      servers{world.one_in(16) ? 4 + world.below(2) : world.pick({1U, 3U})},
      clients{world.pick({2U, 2U, 3U})},
      calm{world.one_in(8)},
      fresh{world.one_in(8)},
      // Servers must roughly agree on which period it is.
      skew{theme == Theme::period ? world.pick({0ms, 50ms}) : world.pick({0ms, 50ms, 60'000ms})},
      lease{world.pick({300ms, 600ms, restart_guard})},
      permits{world.pick({1U, 2U, 2U, 3U})},
      period{world.pick({400ms, 1000ms})},
      on_crash{world.pick({OnCrash::skip, OnCrash::retry})} {
    if (theme == Theme::period) once = world.one_in(2);
    if (theme == Theme::period) drops_runs = world.one_in(4);
    if (theme == Theme::weights) servers = 1;
    if (theme == Theme::hand_over) {
        servers = 1;
        clients = 3;
        if (world.one_in(4)) lease = 3s;
    }
    weather.latency = world.pick({100us, 1000us, 8000us});
    grace = world.pick({0ms, long_grace, long_grace});
    denies_info = grace > 0ms && world.one_in(4);
    if (calm) return;
    only_restarts = world.one_in(4);
    if (only_restarts) {
        grace = 1s;
        lease = 3s;
        skew = std::min<Duration>(skew, 50ms);
        weather.clears_at = 2 * lease;
        return;
    }
    weather.clears_at = 2 * lease + world.up_to(1s);
    weather.longest_delay = world.pick({lease / 10, lease, 2 * lease});
    weather.delay_odds = world.pick({0U, 8U, 30U});
    weather.cut_odds = world.pick({0U, 15U, 60U});
    weather.silence_odds = world.pick({0U, 0U, 40U});
    weather.stray_message_odds = world.pick({0U, 2U, 6U});
}

std::vector<Want> Plan::draw_wants(World& world) const {
    const LockOptions options = draw_options(world, *this);
    const Want mutex = want("mutex", mutex_spec(options), {"a"});
    const auto recursive = [&] { return want("recursive", recursive_spec(options), {"a"}); };
    const auto writer = [&] { return want("writer", writer_spec(options), {"a"}); };
    const auto reader = [&] { return shared("reader", reader_spec(options), SIZE_MAX); };
    const auto permit = [&] { return shared("permit", permit_spec(options, permits), permits); };
    const auto part = [&] {
        LockSpec spec = mutex_spec(options);
        spec.part = true;
        return spec;
    };
    const auto weighted = [&](std::size_t count, bool resizable, std::size_t weight) {
        LockOptions own = options;
        own.resizable = resizable;
        own.note = "a note weight=9 seat=0 pool";
        return shared("permit", weighted_spec(permit_spec(own, count), weight), count);
    };
    switch (theme) {
        case Theme::weights: {
            const bool resizable = world.one_in(3);
            const std::size_t count = resizable ? 3 + world.below(3) : 4;
            return {weighted(count, resizable, 1), weighted(count, resizable, 2),
                    weighted(count, resizable, 3)};
        }
        case Theme::resizing:
            return {permit(), weighted(1 + world.below(4), true, 1),
                    weighted(1 + world.below(4), true, 1)};
        case Theme::downgrade:
            return {leaving(writer(), reader()), leaving(writer(), reader()), reader()};
        case Theme::transfer: {
            const Want other =
                world.pick({mutex, reader(), permit(), want("multi", part(), {"a", "b"})});
            return {leaving(mutex, mutex), leaving(other, other)};
        }
        case Theme::mutex:
            return {mutex, want("mutex", mutex_spec(draw_options(world, *this)), {"a"})};
        case Theme::passing: return {mutex};
        case Theme::hand_over:
            return {mutex, mutex, mutex, world.one_in(2) ? recursive() : permit()};
        case Theme::recursive: return {recursive()};
        case Theme::shared: return {reader(), writer()};
        case Theme::semaphore: return {permit()};
        case Theme::mixed: return {mutex, recursive(), reader(), writer(), permit()};
        case Theme::multi:
            return {want("multi", part(), {"a", "b"}), want("multi", part(), {"b", "c"}), mutex};
        case Theme::period: {
            Want run = once ? want("once", once_spec(options, period, on_crash), {"a"})
                            : want("period", period_spec(options, period, on_crash), {"a"});
            if (once) run.memory = period;
            run.on_crash = on_crash;
            return {run};
        }
        case Theme::pool: break;
    }
    const LockSpec pooled = draw_pooled(world, options);
    const Want first = want("pooled", pooled, {"a"});
    return {first, first, want("pooled", pooled, {"b"}), mutex};
}

}  // namespace redlock::sim
