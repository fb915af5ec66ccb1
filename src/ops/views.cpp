#include "ops/views.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "io/text.hpp"
#include "io/time.hpp"
#include "locks/owner_fields.hpp"

namespace redlock::detail {
namespace {

enum Part : std::size_t { server_time, shape, holds, waiters };

/// One owner, as all the servers have it.
struct Sightings {
    HolderInfo holder;
    std::vector<Millis> times_left;  // `max()` where it never expires.
    bool term = false;
};

/// A value that is not an owner id gives a holder with no label or age.
HolderInfo read_owner(const std::string& owner, std::int64_t now) {
    HolderInfo holder;
    const std::optional<OwnerFields> fields = read_owner_id(owner);
    if (!fields) return holder;
    const Millis start = fields->owner.wall_clock;
    holder.label = fields->label;
    holder.age = Millis{now} > start ? Millis{now} - start : 0ms;
    holder.pooled = fields->owner.pooled;
    holder.note = fields->note;
    holder.weight = fields->weight;
    holder.service = fields->service;
    holder.unconfirmed = fields->confirms && !holder.pooled;
    return holder;
}

LockKind kind_of(const Reply& view) {
    const std::string& name = view[shape].text;
    if (!shows_hold(view)) return LockKind::none;
    if (name == "readers") return LockKind::readers;
    if (starts_with(name, "permits=") || name == "resizable") return LockKind::semaphore;
    if (starts_with(name, "period=")) return LockKind::once_per_period;
    if (name == "once") return LockKind::once_for;
    if (read_owner(view[holds][0][0].text, 0).label.empty()) return LockKind::foreign;
    return name == "hash" ? LockKind::recursive_mutex : LockKind::mutex;
}

/// A view of the kind that most servers see.
const Reply* leading_view(const std::vector<Reply>& views) {
    std::map<LockKind, std::size_t> counts;
    const Reply* leader = nullptr;
    std::size_t most = 0;
    for (const Reply& view : views) {
        if (shows_hold(view) && ++counts[kind_of(view)] > most) {
            leader = &view;
            ++most;
        }
    }
    return leader;
}

std::map<std::string, Sightings> sightings_in(const std::vector<Reply>& views) {
    std::map<std::string, Sightings> owners;
    for (const Reply& view : views) {
        for (const Reply& hold : view[holds].items) {
            Sightings& seen = owners[hold[0].text];
            if (seen.times_left.empty()) {
                seen.holder = read_owner(hold[0].text, view[server_time].integer);
            }
            seen.holder.depth =
                std::max(seen.holder.depth, static_cast<std::uint64_t>(hold[2].integer));
            const std::int64_t token =
                std::max<std::int64_t>(to_integer(hold[3].text).value_or(0), 0);
            seen.holder.token = std::max(seen.holder.token, static_cast<std::uint64_t>(token));
            seen.term = seen.term || hold[4].integer == 1;
            seen.times_left.push_back(hold[1].integer < 0 ? Millis::max()
                                                          : Millis{hold[1].integer});
        }
    }
    return owners;
}

/// A hold lasts until fewer than a majority have it, and remains until the last one drops them.
HolderInfo sum_up(Sightings seen, std::size_t majority) {
    std::sort(seen.times_left.begin(), seen.times_left.end(), std::greater<>{});
    seen.holder.servers = seen.times_left.size();
    if (seen.holder.token != 0) seen.holder.unconfirmed = false;
    const Millis left = seen.times_left[seen.holder.servers < majority ? 0 : majority - 1];
    if (left != Millis::max()) seen.holder.time_left = left;
    return seen.holder;
}

/// A stream entry's id starts with the time at which it was added.
WaiterInfo read_waiter(std::string_view id, std::string_view entry, std::int64_t now) {
    std::string_view service = take_until(id, ' ');
    take_until(service, '=');
    const std::int64_t since = to_integer(take_until(entry, '-')).value_or(now);
    return {std::string{id}, std::string{service},
            since >= 0 && since < now ? Millis{now - since} : 0ms};
}

/// The clocks of the servers that answered, latest first.
std::vector<Millis> clocks_in(const std::vector<Reply>& views) {
    constexpr auto latest = std::chrono::floor<Millis>(std::chrono::system_clock::duration::max());
    std::vector<Millis> clocks;
    for (const Reply& view : views) {
        if (view.items.empty()) continue;
        clocks.push_back(std::clamp(Millis{view[server_time].integer}, Millis{0}, latest));
    }
    std::sort(clocks.begin(), clocks.end(), std::greater<>{});
    return clocks;
}

}  // namespace

bool shows_hold(const Reply& view) { return !view[holds].items.empty(); }

bool shows_data(const Reply& view) { return view[shape].text == "data"; }

std::vector<std::string> keep_likely_holds(std::vector<Reply>& views, std::size_t majority) {
    const std::size_t silent = views.size() - clocks_in(views).size();
    std::vector<std::string> owners;
    for (const auto& [owner, seen] : sightings_in(views)) {
        const bool finished = owner == "done" && seen.holder.depth > 1;
        if (finished || seen.times_left.size() + silent >= majority) owners.push_back(owner);
    }
    const auto is_unlikely = [&owners](const Reply& hold) {
        return !std::binary_search(owners.begin(), owners.end(), hold[0].text);
    };
    for (Reply& view : views) {
        if (!shows_hold(view)) continue;
        std::vector<Reply>& found = view.items[holds].items;
        found.erase(std::remove_if(found.begin(), found.end(), is_unlikely), found.end());
    }
    return owners;
}

std::vector<Identified<WaiterInfo>> waiters_in(const std::vector<Reply>& views) {
    std::set<std::string_view> ids;
    std::vector<Identified<WaiterInfo>> all;
    for (const Reply& view : views) {
        for (const Reply& place : view[waiters].items) {
            const std::string& id = place[0].text;
            if (!ids.insert(id).second) continue;
            all.push_back({id, read_waiter(id, place[1].text, view[server_time].integer)});
        }
    }
    return all;
}

Contest contest_in(std::string name, const std::vector<Reply>& views, std::size_t majority) {
    Contest contest{std::move(name)};
    const Reply* leader = leading_view(views);
    contest.any_holder_frees = leader != nullptr && kind_of(*leader) == LockKind::semaphore;
    for (auto& [owner, seen] : sightings_in(views)) {
        if (seen.term || seen.times_left.size() < majority) continue;
        contest.holders.push_back({owner, sum_up(std::move(seen), majority)});
    }
    contest.waiters = waiters_in(views);
    return contest;
}

LockInfo merge_views(std::string name, const std::vector<Reply>& views, std::size_t majority) {
    LockInfo lock{std::move(name)};
    for (auto& waiter : waiters_in(views)) {
        lock.waiters.push_back(waiter.info.label);
        lock.queue.push_back(std::move(waiter.info));
    }
    const std::vector<Millis> clocks = clocks_in(views);
    if (clocks.size() >= majority) lock.server_time += clocks[majority - 1];
    const Reply* leader = leading_view(views);
    if (leader == nullptr) return lock;

    lock.kind = kind_of(*leader);
    const std::string& tag = (*leader)[shape].text;
    const auto tagged =
        static_cast<std::size_t>(to_integer(tag.substr(tag.find('=') + 1)).value_or(0));
    for (auto& [owner, seen] : sightings_in(views)) {
        if (lock.kind == LockKind::semaphore) {
            // A resizable holder has a count of its own, and the tag may outlive all the others.
            const std::size_t own = read_owner_id(owner).value_or(OwnerFields{}).permits;
            lock.permits = std::max(lock.permits, own > 0 ? own : tagged);
        }
        HolderInfo holder = sum_up(std::move(seen), majority);
        const bool is_job =
            lock.kind == LockKind::once_per_period || lock.kind == LockKind::once_for;
        if (!is_job || owner != "done") {
            lock.holders.push_back(std::move(holder));
        } else if (holder.depth > 1 || clocks.size() < holder.servers + majority) {
            // A crash counts only if the servers without its mark are too few to grant a run.
            lock.done_for = holder.time_left;
        }
    }
    const auto rank = [majority](const HolderInfo& holder) {
        return std::pair{holder.servers >= majority, holder.age};
    };
    std::stable_sort(lock.holders.begin(), lock.holders.end(),
                     [&](const HolderInfo& a, const HolderInfo& b) { return rank(a) > rank(b); });
    // `OnCrash::skip` sets the mark when the run starts.
    if (!lock.holders.empty() && lock.holders.front().servers >= majority) lock.done_for.reset();
    return lock;
}

}  // namespace redlock::detail
