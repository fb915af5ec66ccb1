#include <algorithm>
#include <set>
#include <thread>

#include <redlock/client.hpp>

#include "client/validation.hpp"
#include "deployment/vote.hpp"
#include "lease/protocol/timing.hpp"
#include "locks/scripts.hpp"
#include "ops/inquiry.hpp"
#include "ops/views.hpp"

namespace redlock {

using namespace detail;

namespace {

/// Few enough that a renewal on the same connection is not held up behind them.
constexpr std::size_t names_at_once = 100;
/// How long a cycle must stand. The place of a waiter that has died is gone by then.
constexpr Duration deadlock_patience = 3s;
static_assert(deadlock_patience > place_life);

std::string glob_for(std::string_view text) {
    std::string glob;
    for (const char c : text) {
        if (contains("*?[]\\", {&c, 1})) glob += '\\';
        glob += c;
    }
    return glob;
}

/// One call's look at a deployment. A server that fails is asked nothing more, so a frozen one
/// costs one timeout. It throws once fewer than a majority are left.
class Survey {
public:
    /// A reply for each route; nil from one that has failed.
    using Views = std::vector<Reply>;

    explicit Survey(Core& core) : core_{core}, votes_(core.deployment().size(), {Vote::Say::yes}) {
        core.check_process();
    }

    std::size_t majority() const { return majority_of(votes_.size()); }

    std::vector<Views> look_at(const std::vector<std::string>& names) {
        std::vector<Question> questions;
        std::vector<std::size_t> subjects;
        for (std::size_t subject = 0; subject < names.size(); ++subject) {
            const RequestPtr request =
                operator_call(core_.deployment(), scripts::inspect, names[subject]);
            for (std::size_t route = 0; route < votes_.size(); ++route) {
                if (votes_[route].say != Vote::Say::yes) continue;
                questions.push_back({request, route});
                subjects.push_back(subject);
            }
        }
        std::vector<Reply> replies = ask(questions);
        std::vector<Views> views(names.size(), Views(votes_.size()));
        for (std::size_t i = 0; i < replies.size(); ++i) {
            views[subjects[i]][questions[i].route] = std::move(replies[i]);
        }
        return views;
    }

    /// Calls `visit` with each name and its views, in order.
    template <class Visit>
    void look_at_each(const std::set<std::string>& names, Visit visit) {
        for (auto next = names.begin(); next != names.end();) {
            std::vector<std::string> batch;
            while (next != names.end() && batch.size() < names_at_once) batch.push_back(*next++);
            const std::vector<Views> views = look_at(batch);
            for (std::size_t i = 0; i < batch.size(); ++i) visit(std::move(batch[i]), views[i]);
        }
    }

    std::vector<Contest> contests_among(const std::set<std::string>& names) {
        std::vector<Contest> contests;
        look_at_each(names, [&](std::string name, const Views& views) {
            Contest contest = contest_in(std::move(name), views, majority());
            if (!contest.waiters.empty()) contests.push_back(std::move(contest));
        });
        return contests;
    }

    std::set<std::string> names_matching(std::string_view pattern) {
        const std::string& prefix = core_.options().key_prefix;
        const std::string glob = glob_for(prefix).append(pattern);
        const auto scan = [&glob](std::string_view cursor) {
            return command({"SCAN", cursor, "MATCH", glob, "COUNT", "1000"});
        };
        std::set<std::string> names;
        for (std::vector<Question> scans = to_each_master(scan("0")); !scans.empty();) {
            const std::vector<Reply> pages = ask(scans);
            std::vector<Question> unfinished;
            for (std::size_t i = 0; i < pages.size(); ++i) {
                for (const Reply& key : pages[i][1].items) {
                    if (key.text.size() > prefix.size() && !contains(key.text, marker)) {
                        names.insert(key.text.substr(prefix.size()));
                    }
                }
                const std::string& cursor = pages[i][0].text;
                if (cursor.empty() || cursor == "0") continue;
                unfinished.push_back({scan(cursor), scans[i].route, scans[i].master});
            }
            scans = std::move(unfinished);
        }
        return names;
    }

    /// Sends the removal once, and only to the servers where `views` show a hold. Otherwise it
    /// could arrive after a woken waiter has got the lock, and remove that waiter's hold.
    bool remove(std::string_view name, std::string_view holder, const Views& views) {
        const auto request = operator_call(core_.deployment(), scripts::force_release, name);
        if (!holder.empty()) request->add(holder);
        std::vector<Question> questions;
        for (std::size_t route = 0; route < views.size(); ++route) {
            if (shows_hold(views[route])) questions.push_back({request, route, {}, false});
        }
        const std::vector<Reply> replies = ask(questions);
        std::vector<std::size_t> changed;
        for (std::size_t i = 0; i < replies.size(); ++i) {
            if (replies[i].integer > 0) changed.push_back(questions[i].route);
        }
        announce_forced_release(core_, changed, request->slot);
        return !changed.empty();
    }

private:
    std::vector<Question> to_each_master(const RequestPtr& request) {
        const std::vector<Masters> masters = find_masters(core_);
        std::vector<Question> questions;
        for (std::size_t route = 0; route < masters.size(); ++route) {
            note(route, masters[route].failure);
            for (const Endpoint& master : masters[route].endpoints) {
                questions.push_back({request, route, master});
            }
        }
        return questions;
    }

    std::vector<Reply> ask(const std::vector<Question>& questions) {
        std::vector<Outcome> outcomes = ask_all(core_, questions);
        std::vector<Reply> replies(outcomes.size());
        for (std::size_t i = 0; i < outcomes.size(); ++i) {
            note(questions[i].route, outcomes[i].failure);
            if (!outcomes[i].failure) replies[i] = std::move(outcomes[i].reply);
        }
        if (failures_ > votes_.size() - majority()) explain(votes_).raise();
        return replies;
    }

    void note(std::size_t route, const std::optional<Failure>& failure) {
        if (!failure || votes_[route].say != Vote::Say::yes) return;
        votes_[route] = failed(*failure);
        ++failures_;
    }

    Core& core_;
    Votes votes_;
    std::size_t failures_ = 0;
};

/// With no `holder`, it removes every hold.
bool clear(Core& core, std::string_view name, std::string_view holder) {
    check_name(name);
    Survey survey{core};
    const Survey::Views views = survey.look_at({std::string{name}}).front();
    if (std::any_of(views.begin(), views.end(), shows_data)) {
        throw Error{Errc::conflict, "the key of " + quote(name) +
                                        " holds data that is not a lock, and is left alone; "
                                        "check the name and the prefix"};
    }
    const bool removed = survey.remove(name, holder, views);
    if (!removed && !holder.empty()) return false;
    // The script tells other clients' pools. This client's pools must know before the call returns.
    const std::string key = core.options().key_prefix + std::string{name};
    core.reactor().run([&] { core.engine().queues.ask_pools(key); });
    return removed;
}

}  // namespace

LockInfo Client::inspect(std::string_view name) const {
    check_name(name);
    Survey survey{*core_};
    const std::string own_name{name};
    return merge_views(own_name, survey.look_at({own_name}).front(), survey.majority());
}

std::vector<LockInfo> Client::list(std::string_view pattern) const {
    check_count("the length of a pattern", pattern.size(), 1024);
    Survey survey{*core_};
    const std::set<std::string> names = survey.names_matching(pattern);
    std::vector<LockInfo> locks;
    survey.look_at_each(names, [&](std::string name, const Survey::Views& views) {
        LockInfo lock = merge_views(std::move(name), views, survey.majority());
        if (lock.kind != LockKind::none || !lock.waiters.empty()) locks.push_back(std::move(lock));
    });
    return locks;
}

std::vector<Deadlock> Client::deadlocks() const {
    Survey survey{*core_};
    const std::vector<Contest> first = survey.contests_among(survey.names_matching("*"));
    if (find_cycles(first, first).empty()) return {};
    std::this_thread::sleep_for(deadlock_patience);
    std::set<std::string> names;
    for (const Contest& contest : first) names.insert(contest.name);
    return find_cycles(first, survey.contests_among(names));
}

bool Client::force_release(std::string_view name) const { return clear(*core_, name, {}); }

bool Client::force_release_holder(std::string_view name, std::string_view holder) const {
    return clear(*core_, name, checked_holder(holder));
}

}  // namespace redlock
