#include "report.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <sstream>
#include <utility>

#include <redlock/options.hpp>

#include "duration.hpp"
#include "pasted.hpp"
#include "text.hpp"
#include "text/utf8.hpp"

namespace redlock::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using Members = std::vector<std::pair<std::string, std::string>>;
using Time = std::optional<std::chrono::milliseconds>;

std::string cell(Time time, const char* otherwise) {
    return time ? format_duration(*time) : otherwise;
}

/// For a holder or a waiter.
template <class Info>
std::string label_of(const Info& who) {
    if (who.label.empty()) return "another library";
    return who.service.empty() ? who.label : who.label + " [" + who.service + "]";
}

std::string token_of(const HolderInfo& holder, const char* otherwise) {
    return holder.token == 0 ? otherwise : std::to_string(holder.token);
}

std::string waiters_of(const LockInfo& lock) {
    std::chrono::milliseconds longest{0};
    for (const WaiterInfo& waiter : lock.queue) longest = std::max(longest, waiter.age);
    return std::to_string(lock.queue.size()) +
           (lock.queue.empty() ? "" : " (" + format_duration(longest) + ")");
}

/// Takes the youngest hold of the cycle away, which has the least work behind it.
std::string command_to_break(const Deadlock& cycle, const std::string& prefix) {
    const Deadlock::Step& step = cycle.steps.front();
    // No argument can hold a NUL, and a shell would cut the name short there.
    if (step.holds.find('\0') != std::string::npos) return "# stop " + pasteable(step.holder.label);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
    const bool shell_has_prefix = std::getenv("REDLOCK_PREFIX") != nullptr;
    std::string command = "redlock release --force --holder " + pasteable(step.holder.label);
    if (shell_has_prefix || prefix != ClientOptions{}.key_prefix)
        command += " --prefix=" + pasteable(prefix);
    if (sign_of_pasting(step.holds) || sign_of_pasting(prefix)) command += " --verbatim";
    return command + (step.holds.front() == '-' ? " -- " : " ") + pasteable(step.holds);
}

std::string holders_of(const LockInfo& lock) {
    const std::size_t others = lock.holders.size() - 1;
    return label_of(lock.holders.front()) +
           (others == 0 ? "" : " and " + std::to_string(others) + " more");
}

/// What the holder chose to ask for and to say. Quotes tell its note from the command's own words.
std::string weight_and_note(const HolderInfo& holder) {
    std::vector<std::string> parts;
    if (holder.weight > 1) parts.push_back("weight " + std::to_string(holder.weight));
    std::ostringstream note;
    note << std::quoted(holder.note);
    if (!holder.note.empty()) parts.push_back(note.str());
    return joined(parts, ", ");
}

std::string notes_on(const HolderInfo& holder) {
    std::vector<std::string> notes;
    if (holder.depth > 1) notes.push_back("depth " + std::to_string(holder.depth));
    if (holder.pooled) notes.emplace_back("pooled");
    if (const std::string own = weight_and_note(holder); !own.empty()) notes.push_back(own);
    return joined(notes, ", ");
}

std::string utc_text(std::chrono::system_clock::time_point time) {
    const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

std::string json_time(Time time) { return time ? std::to_string(time->count()) : "null"; }

std::string json_object(const Members& members) {
    std::vector<std::string> parts;
    for (const auto& [key, value] : members) parts.push_back(json_string(key) + ":" + value);
    return "{" + joined(parts, ",") + "}";
}

template <class Item, class Convert>
std::string json_array(const std::vector<Item>& items, Convert convert) {
    std::vector<std::string> parts;
    parts.reserve(items.size());
    for (const Item& item : items) parts.push_back(convert(item));
    return "[" + joined(parts, ",") + "]";
}

/// A JSON string cannot hold bytes that are not UTF-8, so such text is also given in hexadecimal.
void add_exact_bytes(Members& members, const std::string& key, const std::string& text) {
    if (utf8::repaired(text) != text) members.emplace_back(key, json_string(to_hex(text)));
}

std::string json_holder(const HolderInfo& holder) {
    Members members{{"label", json_string(holder.label)},
                    {"age_ms", json_time(holder.age)},
                    {"time_left_ms", json_time(holder.time_left)},
                    {"depth", std::to_string(holder.depth)},
                    {"pooled", holder.pooled ? "true" : "false"},
                    {"servers", std::to_string(holder.servers)},
                    {"token", token_of(holder, "null")},
                    {"service", json_string(holder.service)},
                    {"note", json_string(holder.note)},
                    {"weight", std::to_string(holder.weight)}};
    add_exact_bytes(members, "note_hex", holder.note);
    return json_object(members);
}

std::string json_waiter(const WaiterInfo& waiter) {
    return json_object({{"label", json_string(waiter.label)},
                        {"service", json_string(waiter.service)},
                        {"age_ms", json_time(waiter.age)}});
}

std::string json_step(const Deadlock::Step& step) {
    Members members{{"holder", json_holder(step.holder)},
                    {"holds", json_string(step.holds)},
                    {"waits_for", json_string(step.waits_for)},
                    {"waited_ms", json_time(step.waited)}};
    add_exact_bytes(members, "holds_hex", step.holds);
    add_exact_bytes(members, "waits_for_hex", step.waits_for);
    return json_object(members);
}

std::string json_lock(const LockInfo& lock) {
    Members members{{"name", json_string(lock.name)},
                    {"kind", json_string(to_string(lock.kind))},
                    {"holders", json_array(lock.holders, json_holder)},
                    {"waiters", json_array(lock.waiters, json_string)},
                    {"permits", lock.permits == 0 ? "null" : std::to_string(lock.permits)},
                    {"done_for_ms", json_time(lock.done_for)},
                    {"server_time_ms", json_time(std::chrono::floor<std::chrono::milliseconds>(
                                           lock.server_time.time_since_epoch()))}};
    members.emplace_back("queue", json_array(lock.queue, json_waiter));
    if (lock.out_of_touch) members.emplace_back("out_of_touch", "true");
    add_exact_bytes(members, "name_hex", lock.name);
    return json_object(members);
}

std::string json_finding(const Finding& finding) {
    return json_object({{"severity", json_string(to_string(finding.severity))},
                        {"check", json_string(finding.check)},
                        {"server", json_string(finding.server)},
                        {"message", json_string(finding.message)},
                        {"mend", json_string(finding.mend)}});
}

}  // namespace

std::string to_table(const LockInfo& lock) {
    Rows facts{{"name", lock.name},
               {"kind", lock.kind == LockKind::none ? "none (not held)" : to_string(lock.kind)}};
    if (lock.permits != 0) facts.push_back({"permits", std::to_string(lock.permits)});
    if (lock.done_for) {
        facts.push_back({lock.kind == LockKind::once_for ? "forgotten" : "next period",
                         "in " + format_duration(*lock.done_for)});
    }
    std::string text = table(facts);

    Rows holders{{"HOLDER", "AGE", "LEFT", "TOKEN", "SERVERS", "NOTES"}};
    for (const HolderInfo& holder : lock.holders) {
        holders.push_back({label_of(holder), cell(holder.age, "-"),
                           cell(holder.time_left, "forever"), token_of(holder, "-"),
                           std::to_string(holder.servers), notes_on(holder)});
    }
    if (!lock.holders.empty()) text += "\n" + table(holders);

    Rows waiters{{"PLACE", "WAITER", "AGE"}};
    for (const WaiterInfo& waiter : lock.queue) {
        waiters.push_back(
            {std::to_string(waiters.size()), label_of(waiter), format_duration(waiter.age)});
    }
    if (!lock.waiters.empty()) text += "\n" + table(waiters);
    return text;
}

std::string to_table(const std::vector<LockInfo>& locks) {
    Rows rows{{"NAME", "KIND", "HOLDER", "AGE", "LEFT", "TOKEN", "WAITERS"}};
    for (const LockInfo& lock : locks) {
        const std::string waiters = waiters_of(lock);
        if (lock.holders.empty()) {
            rows.push_back({lock.name, to_string(lock.kind), lock.done_for ? "(done)" : "-", "-",
                            cell(lock.done_for, "-"), "-", waiters});
        } else {
            const HolderInfo& oldest = lock.holders.front();
            rows.push_back({lock.name, to_string(lock.kind), holders_of(lock),
                            cell(oldest.age, "-"), cell(oldest.time_left, "forever"),
                            token_of(oldest, "-"), waiters, weight_and_note(oldest)});
        }
    }
    // The last column appears only when it has something to show.
    const auto has_notes = [columns = rows.front().size()](const std::vector<std::string>& row) {
        return row.size() > columns && !row.back().empty();
    };
    if (std::any_of(rows.begin(), rows.end(), has_notes)) rows.front().emplace_back("NOTES");
    return table(rows);
}

std::string to_table(const std::vector<Finding>& findings) {
    Rows rows{{"RESULT", "CHECK", "SERVER", "FINDING"}};
    for (const Finding& finding : findings) {
        rows.push_back({to_string(finding.severity), finding.check,
                        finding.server.empty() ? "all" : finding.server, finding.message});
        if (!finding.mend.empty()) rows.push_back({"", "", "", "mend: " + finding.mend});
    }
    return table(rows);
}

std::string to_table(const DeadlockReport& report) {
    if (report.cycles.empty()) {
        return "No deadlock found. This cannot see one within a process or a single name, nor one\n"
               "through a waiter that polls, another library, another prefix or a database's "
               "lock.\n";
    }
    std::string text =
        "These processes have waited for each other for 3 s or more. Threads are not seen, so if\n"
        "one thread holds while another waits, the cycle may yet end by itself.\n";
    for (const Deadlock& cycle : report.cycles) {
        Rows rows{{"PROCESS", "HOLDS", "AGE", "WAITS FOR", "WAITED"}};
        for (const Deadlock::Step& step : cycle.steps) {
            rows.push_back({label_of(step.holder), step.holds, cell(step.holder.age, "-"),
                            step.waits_for, format_duration(step.waited)});
        }
        text.append("\n").append(table(rows)).append("\nStop one of them, or run this");
        text.append(report.needs_url ? " with the same --url:\n" : ":\n");
        text.append(command_to_break(cycle, report.key_prefix)).append("\n");
    }
    return text;
}

std::string to_line(const LockInfo& lock) {
    if (lock.out_of_touch) return utc_text(lock.server_time) + "  unknown since then\n";
    std::vector<std::string> holders;
    for (const HolderInfo& holder : lock.holders) {
        const std::string notes = weight_and_note(holder);
        holders.push_back(label_of(holder) + (notes.empty() ? "" : " (" + notes + ")"));
    }
    const std::string state = holders.empty() ? obstacle(lock) : "held by " + joined(holders, ", ");
    return utc_text(lock.server_time) + "  " + (state.empty() ? "free" : printable(state)) + "\n";
}

std::string to_json(const LockInfo& lock) { return json_lock(lock) + "\n"; }

std::string to_json(const std::vector<LockInfo>& locks) {
    return json_array(locks, json_lock) + "\n";
}

std::string to_json(const std::vector<Finding>& findings) {
    return json_array(findings, json_finding) + "\n";
}

std::string to_json(const DeadlockReport& report) {
    const auto json_cycle = [&report](const Deadlock& cycle) {
        return json_object({{"steps", json_array(cycle.steps, json_step)},
                            {"command", json_string(command_to_break(cycle, report.key_prefix))}});
    };
    return json_array(report.cycles, json_cycle) + "\n";
}

std::string obstacle(const LockInfo& lock) {
    if (!lock.holders.empty()) {
        const Time age = lock.holders.front().age;
        return "held by " + holders_of(lock) + (age ? " for " + format_duration(*age) : "");
    }
    if (!lock.done_for) return {};
    return (lock.kind == LockKind::once_for ? "done, and remembered for another "
                                            : "done for this period, which ends in ") +
           format_duration(*lock.done_for);
}

}  // namespace redlock::cli
