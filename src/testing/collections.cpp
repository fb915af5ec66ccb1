#include "testing/collections.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <sstream>

namespace redlock::model {
namespace {

/// Takes off the "(" that leaves a bound out of its range.
bool take_exclusion(std::string_view& bound) {
    const bool excluded = bound.substr(0, 1) == "(";
    if (excluded) bound.remove_prefix(1);
    return excluded;
}

double score_argument(std::string_view word) {
    if (word.substr(0, 1) == "+") word.remove_prefix(1);
    if (word == "inf") return HUGE_VAL;
    if (word == "-inf") return -HUGE_VAL;
    // libc++ before 20 has no `from_chars` for a double, and `strtod` follows the program's locale.
    std::istringstream text{std::string{word}};
    text.imbue(std::locale::classic());
    double score = 0;
    if (!(text >> std::noskipws >> score) || !text.eof()) {
        throw Refusal{"ERR value is not a valid float"};
    }
    return score;
}

/// An id may be milliseconds alone, and then has `default_number`.
Stream::Id id_argument(std::string_view word, std::int64_t default_number = 0) {
    const std::size_t dash = word.find('-');
    const Stream::Id id{to_integer(word.substr(0, dash)).value_or(-1),
                        dash == std::string_view::npos
                            ? default_number
                            : to_integer(word.substr(dash + 1)).value_or(-1)};
    if (id.first < 0 || id.second < 0) throw Refusal{"ERR Invalid stream ID"};
    return id;
}

Stream::Id id_bound(std::string_view word, std::int64_t default_number) {
    if (word == "-") return {};
    return word == "+" ? Stream::Id{INT64_MAX, INT64_MAX} : id_argument(word, default_number);
}

}  // namespace

Reply Hash::run(std::string_view name, const Words& command) {
    const std::size_t before = fields_.size();
    if (name == "HLEN") return count(before);
    if (name == "HGETALL") {
        Reply all = array({});
        for (const auto& [field, value] : fields_) {
            all.items.insert(all.items.end(), {text(field), text(value)});
        }
        return all;
    }
    if (name == "HDEL") {
        for (std::size_t i = 2; i < command.size(); ++i) fields_.erase(std::string{command[i]});
        return count(before - fields_.size());
    }
    if (name == "HSET") {
        if (command.size() % 2 != 0) throw Refusal{"ERR wrong number of arguments for HSET"};
        for (std::size_t i = 2; i < command.size(); i += 2) {
            fields_[std::string{command[i]}] = command[i + 1];
        }
        return count(fields_.size() - before);
    }
    const auto field = fields_.find(command[2]);
    const bool exists = field != fields_.end();
    if (name == "HGET") return exists ? text(field->second) : Reply{};
    if (name == "HEXISTS") return count(exists);

    std::int64_t sum = exists ? integer_argument(field->second) : 0;  // HINCRBY is left.
    if (__builtin_add_overflow(sum, integer_argument(command[3]), &sum)) {
        throw Refusal{"ERR increment or decrement would overflow"};
    }
    fields_[std::string{command[2]}] = std::to_string(sum);
    return integer(sum);
}

Reply SortedSet::run(std::string_view name, const Words& command) {
    if (name == "ZADD") return add(command);
    if (name == "ZRANGE" || name == "ZRANGEBYSCORE") return range(name != "ZRANGE", command);
    if (name == "ZSCORE") {
        const auto member = scores_.find(command[2]);
        return member == scores_.end() ? Reply{} : text(format_number(member->second));
    }
    if (name == "ZREM") {
        return integer(std::count_if(command.begin() + 2, command.end(),
                                     [this](std::string_view member) { return remove(member); }));
    }
    auto [first, end] = between_scores(command[2], command[3]);
    const auto found = std::distance(first, end);
    while (name == "ZREMRANGEBYSCORE" && first != end) remove((first++)->second);
    return integer(found);
}

bool SortedSet::remove(std::string_view member) {
    const auto found = scores_.find(member);
    if (found == scores_.end()) return false;
    order_.erase({found->second, found->first});
    scores_.erase(found);
    return true;
}

Reply SortedSet::add(const Words& command) {
    bool only_new = false, only_old = false, only_up = false, only_down = false, changes = false;
    auto word = command.begin() + 2;
    for (; word != command.end(); ++word) {
        const std::string option = upper(*word);
        bool* flag = option == "NX"   ? &only_new
                     : option == "XX" ? &only_old
                     : option == "GT" ? &only_up
                     : option == "LT" ? &only_down
                     : option == "CH" ? &changes
                                      : nullptr;
        if (flag == nullptr) break;
        *flag = true;
    }
    const bool clash = (only_new && (only_old || only_up || only_down)) || (only_up && only_down);
    if (clash || word == command.end() || (command.end() - word) % 2 != 0) throw UnknownForm{};
    std::vector<std::pair<double, std::string>> members;
    for (; word != command.end(); word += 2) members.emplace_back(score_argument(*word), word[1]);

    std::size_t counted = 0;
    for (const auto& [score, member] : members) {
        const auto old = scores_.find(member);
        const bool added = old == scores_.end();
        if (added ? only_old : only_new || score == old->second) continue;
        if (!added && (score < old->second ? only_up : only_down)) continue;
        remove(member);
        scores_.emplace(member, score);
        order_.emplace(score, member);
        if (added || changes) ++counted;
    }
    return count(counted);
}

SortedSet::Span SortedSet::between_scores(std::string_view low, std::string_view high) const {
    const auto first_at = [this](double score, bool above) {
        if (above && score == HUGE_VAL) return order_.end();
        return order_.lower_bound({above ? std::nextafter(score, HUGE_VAL) : score, ""});
    };
    const bool without_low = take_exclusion(low);
    const bool without_high = take_exclusion(high);
    const auto first = first_at(score_argument(low), without_low);
    const auto end = first_at(score_argument(high), !without_high);
    const bool reversed = first == order_.end() || (end != order_.end() && *end < *first);
    return {first, reversed ? first : end};
}

SortedSet::Span SortedSet::between_ranks(std::int64_t first, std::int64_t last) const {
    const auto size = static_cast<std::int64_t>(order_.size());
    first = first < 0 ? std::max<std::int64_t>(first + size, 0) : first;
    last = last < 0 ? last + size : std::min(last, size - 1);
    if (first > last) return {order_.end(), order_.end()};
    const auto start =
        first < size / 2 ? std::next(order_.begin(), first) : std::prev(order_.end(), size - first);
    return {start, std::next(start, last - first + 1)};
}

Reply SortedSet::range(bool by_score, const Words& command) const {
    const bool takes_order = !by_score;
    bool with_scores = false, backwards = false, limited = false;
    std::int64_t skip = 0, most = -1;
    for (std::size_t i = 4; i < command.size(); ++i) {
        const std::string option = upper(command[i]);
        if (option == "WITHSCORES") {
            with_scores = true;
        } else if (takes_order && (option == "BYSCORE" || option == "REV")) {
            (option == "REV" ? backwards : by_score) = true;
        } else if (option == "LIMIT" && i + 2 < command.size()) {
            limited = true;
            skip = integer_argument(command[++i]);
            most = integer_argument(command[++i]);
        } else {
            throw UnknownForm{};
        }
    }
    if (limited && !by_score) throw UnknownForm{};

    // Backwards the high bound comes first, and the rank r is the rank -1 - r.
    const std::string_view low = command[backwards ? 3 : 2], high = command[backwards ? 2 : 3];
    const auto rank = [backwards](std::string_view word) {
        return backwards ? -1 - integer_argument(word) : integer_argument(word);
    };
    auto [first, end] = by_score ? between_scores(low, high) : between_ranks(rank(low), rank(high));
    Reply reply = array({});
    for (std::int64_t seen = 0; first != end && skip >= 0 && most != 0; ++seen) {
        const auto& [score, member] = backwards ? *--end : *first++;
        if (seen < skip) continue;
        if (most > 0) --most;
        reply.items.push_back(text(member));
        if (with_scores) reply.items.push_back(text(format_number(score)));
    }
    return reply;
}

Reply Stream::run(std::string_view name, const Words& command, std::int64_t now_ms) {
    if (name == "XADD") return add(command, now_ms);
    if (name == "XRANGE") return range(command);
    std::vector<Id> ids;  // XDEL is left.
    for (std::size_t i = 2; i < command.size(); ++i) ids.push_back(id_argument(command[i]));
    const std::size_t before = entries_.size();
    for (const Id& id : ids) entries_.erase(id);
    return count(before - entries_.size());
}

Reply Stream::add(const Words& command, std::int64_t now_ms) {
    if (command.size() % 2 == 0) throw UnknownForm{};
    const Id next =
        last_id_.second == INT64_MAX ? last_id_ : Id{last_id_.first, last_id_.second + 1};
    const Id id = command[2] == "*" ? std::max(Id{now_ms, 0}, next) : id_argument(command[2]);
    if (id <= last_id_) throw Refusal{"ERR The ID specified in XADD is not above the last one"};
    last_id_ = id;
    Reply fields = array({});
    std::transform(command.begin() + 3, command.end(), std::back_inserter(fields.items), text);
    Reply written = text(std::to_string(id.first) + '-' + std::to_string(id.second));
    entries_[id] = array({written, std::move(fields)});
    return written;
}

Reply Stream::range(const Words& command) const {
    const bool counted = command.size() == 6 && upper(command[4]) == "COUNT";
    if (command.size() != 4 && !counted) throw UnknownForm{};
    std::int64_t left = counted ? integer_argument(command[5]) : INT64_MAX;
    std::string_view low = command[2], high = command[3];
    const bool without_low = take_exclusion(low);
    const bool without_high = take_exclusion(high);
    const Id first = id_bound(low, 0), last = id_bound(high, INT64_MAX);
    if (left <= 0 && !empty()) return {};

    Reply reply = array({});
    auto entry = without_low ? entries_.upper_bound(first) : entries_.lower_bound(first);
    for (; left > 0 && entry != entries_.end(); --left, ++entry) {
        if (without_high ? entry->first >= last : entry->first > last) break;
        reply.items.push_back(entry->second);
    }
    return reply;
}

}  // namespace redlock::model
