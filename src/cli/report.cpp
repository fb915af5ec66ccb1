#include "report.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <iomanip>
#include <sstream>
#include <utility>

#include "duration.hpp"
#include "text.hpp"
#include "text/utf8.hpp"

namespace redlock::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using Members = std::vector<std::pair<std::string, std::string>>;
using Time = std::optional<std::chrono::milliseconds>;

std::string name_of(LockKind kind) {
    switch (kind) {
        case LockKind::none: return "none";
        case LockKind::mutex: return "mutex";
        case LockKind::recursive_mutex: return "recursive_mutex";
        case LockKind::readers: return "readers";
        case LockKind::semaphore: return "semaphore";
        case LockKind::once_per_period: return "once_per_period";
        case LockKind::once_for: return "once_for";
        case LockKind::foreign: break;
    }
    return "foreign";
}

std::string name_of(Severity severity) {
    if (severity == Severity::ok) return "ok";
    return severity == Severity::warning ? "warning" : "error";
}

std::string cell(Time time, const char* otherwise) {
    return time ? format_duration(*time) : otherwise;
}

std::string label_of(const HolderInfo& holder) {
    return holder.label.empty() ? "another library" : holder.label;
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
                    {"note", json_string(holder.note)},
                    {"weight", std::to_string(holder.weight)}};
    add_exact_bytes(members, "note_hex", holder.note);
    return json_object(members);
}

std::string json_lock(const LockInfo& lock) {
    Members members{{"name", json_string(lock.name)},
                    {"kind", json_string(name_of(lock.kind))},
                    {"holders", json_array(lock.holders, json_holder)},
                    {"waiters", json_array(lock.waiters, json_string)},
                    {"permits", lock.permits == 0 ? "null" : std::to_string(lock.permits)},
                    {"done_for_ms", json_time(lock.done_for)},
                    {"server_time_ms", json_time(std::chrono::floor<std::chrono::milliseconds>(
                                           lock.server_time.time_since_epoch()))}};
    add_exact_bytes(members, "name_hex", lock.name);
    return json_object(members);
}

std::string json_finding(const Finding& finding) {
    return json_object({{"severity", json_string(name_of(finding.severity))},
                        {"check", json_string(finding.check)},
                        {"server", json_string(finding.server)},
                        {"message", json_string(finding.message)},
                        {"mend", json_string(finding.mend)}});
}

}  // namespace

std::string to_table(const LockInfo& lock) {
    Rows facts{{"name", lock.name},
               {"kind", lock.kind == LockKind::none ? "none (not held)" : name_of(lock.kind)}};
    if (lock.permits != 0) facts.push_back({"permits", std::to_string(lock.permits)});
    if (lock.done_for) {
        facts.push_back({lock.kind == LockKind::once_for ? "forgotten" : "next period",
                         "in " + format_duration(*lock.done_for)});
    }
    std::string text = table(facts);

    Rows holders{{"HOLDER", "AGE", "LEFT", "SERVERS", "NOTES"}};
    for (const HolderInfo& holder : lock.holders) {
        holders.push_back({label_of(holder), cell(holder.age, "-"),
                           cell(holder.time_left, "forever"), std::to_string(holder.servers),
                           notes_on(holder)});
    }
    if (!lock.holders.empty()) text += "\n" + table(holders);

    Rows waiters{{"PLACE", "WAITER"}};
    for (const std::string& waiter : lock.waiters) {
        waiters.push_back({std::to_string(waiters.size()), waiter});
    }
    if (!lock.waiters.empty()) text += "\n" + table(waiters);
    return text;
}

std::string to_table(const std::vector<LockInfo>& locks) {
    Rows rows{{"NAME", "KIND", "HOLDER", "AGE", "LEFT", "WAITERS"}};
    for (const LockInfo& lock : locks) {
        const std::string waiters = std::to_string(lock.waiters.size());
        if (lock.holders.empty()) {
            rows.push_back({lock.name, name_of(lock.kind), lock.done_for ? "(done)" : "-", "-",
                            cell(lock.done_for, "-"), waiters});
        } else {
            const HolderInfo& oldest = lock.holders.front();
            rows.push_back({lock.name, name_of(lock.kind), holders_of(lock), cell(oldest.age, "-"),
                            cell(oldest.time_left, "forever"), waiters, weight_and_note(oldest)});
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
        rows.push_back({name_of(finding.severity), finding.check,
                        finding.server.empty() ? "all" : finding.server, finding.message});
        if (!finding.mend.empty()) rows.push_back({"", "", "", "mend: " + finding.mend});
    }
    return table(rows);
}

std::string to_line(const LockInfo& lock) {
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
