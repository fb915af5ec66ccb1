#include "ops/cycles.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string_view>

namespace redlock::detail {
namespace {

class WaitGraph {
public:
    WaitGraph(const std::vector<Contest>& earlier, const std::vector<Contest>& later) {
        std::set<std::pair<std::string_view, std::string_view>> before;
        std::map<std::string_view, std::uint64_t> tokens_before;
        for (const Contest& lock : earlier) {
            for (const auto& waiter : lock.waiters) before.emplace(lock.name, waiter.id);
            for (const auto& holder : lock.holders) tokens_before[holder.id] = holder.info.token;
        }
        for (const Contest& lock : later) {
            std::vector<Held>& holds = holds_[lock.name];
            for (const auto& [id, holder] : lock.holders) {
                // Another token means that the hold was passed to another thread.
                const auto token = tokens_before.find(id);
                const bool lasted = token != tokens_before.end() &&
                                    (token->second == 0 || token->second == holder.token);
                holds.push_back({&lock, &holder, lasted});
            }
            for (const auto& [id, waiter] : lock.waiters) {
                if (before.count({lock.name, id}) > 0)
                    waits_[waiter.label].push_back({&lock, &waiter});
            }
        }
        while (clear_holds_that_can_end()) continue;
    }

    std::vector<Deadlock> cycles() const {
        std::vector<Deadlock> found;
        std::set<const Held*> named;
        for (const auto& [name, holds] : holds_) {
            for (const Held& hold : holds) {
                if (!hold.stuck || named.count(&hold) > 0) continue;
                const std::vector<Edge> edges = shortest_cycle(hold);
                for (const Edge& edge : edges) named.insert(edge.from);
                if (!edges.empty()) found.push_back(report(edges));
            }
        }
        return found;
    }

private:
    struct Held {
        const Contest* lock;
        const HolderInfo* holder;
        bool stuck;
    };
    struct Awaited {
        const Contest* lock;
        const WaiterInfo* waiter;
    };
    struct Edge {
        const Held* from;
        const Awaited* wait;
    };

    bool is_blocked(const Awaited& wait) const {
        const std::vector<Held>& holds = holds_.at(wait.lock->name);
        const auto is_stuck = [](const Held& hold) { return hold.stuck; };
        if (wait.lock->any_holder_frees && !std::all_of(holds.begin(), holds.end(), is_stuck))
            return false;
        return std::any_of(holds.begin(), holds.end(), [&wait](const Held& hold) {
            return hold.stuck && hold.holder->label != wait.waiter->label;
        });
    }

    /// Calls `visit` with each wait that may keep the hold from ending, until it returns true.
    template <class Visit>
    bool any_blocked_wait(const Held& hold, Visit visit) const {
        const auto own = waits_.find(hold.holder->label);
        if (own == waits_.end()) return false;
        return std::any_of(own->second.begin(), own->second.end(), [&](const Awaited& wait) {
            return wait.lock != hold.lock && is_blocked(wait) && visit(wait);
        });
    }

    /// False if there was none.
    bool clear_holds_that_can_end() {
        bool cleared = false;
        for (auto& [name, holds] : holds_) {
            for (Held& hold : holds) {
                if (!hold.stuck || any_blocked_wait(hold, [](const Awaited&) { return true; }))
                    continue;
                hold.stuck = false;
                cleared = true;
            }
        }
        return cleared;
    }

    /// Empty if the hold only waits behind a cycle.
    std::vector<Edge> shortest_cycle(const Held& start) const {
        std::map<const Held*, Edge> reached_by;
        std::set<std::string_view> processes{start.holder->label};
        for (std::deque<const Held*> open{&start}; !open.empty(); open.pop_front()) {
            const Held* const from = open.front();
            const bool closed = any_blocked_wait(*from, [&](const Awaited& wait) {
                for (const Held& next : holds_.at(wait.lock->name)) {
                    const bool closes = &next == &start && from != &start;
                    if (!closes && !(next.stuck && processes.insert(next.holder->label).second))
                        continue;
                    reached_by[&next] = {from, &wait};
                    if (closes) return true;
                    open.push_back(&next);
                }
                return false;
            });
            if (!closed) continue;
            std::vector<Edge> edges{reached_by.at(&start)};
            while (edges.back().from != &start) edges.push_back(reached_by.at(edges.back().from));
            return {edges.rbegin(), edges.rend()};
        }
        return {};
    }

    static Deadlock report(const std::vector<Edge>& edges) {
        Deadlock cycle;
        auto& steps = cycle.steps;
        for (const auto& [from, wait] : edges) {
            steps.push_back({*from->holder, from->lock->name, wait->lock->name, wait->waiter->age});
        }
        const auto younger = [](const auto& a, const auto& b) {
            return a.holder.age < b.holder.age;
        };
        std::rotate(steps.begin(), std::min_element(steps.begin(), steps.end(), younger),
                    steps.end());
        return cycle;
    }

    std::map<std::string_view, std::vector<Held>> holds_;     // By the lock's name.
    std::map<std::string_view, std::vector<Awaited>> waits_;  // By process.
};

}  // namespace

std::vector<Deadlock> find_cycles(const std::vector<Contest>& earlier,
                                  const std::vector<Contest>& later) {
    return WaitGraph{earlier, later}.cycles();
}

}  // namespace redlock::detail
