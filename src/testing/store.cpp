#include "testing/store.hpp"

#include <array>

#include "testing/glob.hpp"

namespace redlock::model {
namespace {

/// The words of each command, its name included. A negative number is the fewest.
const std::map<std::string_view, int>& arities() {
    static const std::map<std::string_view, int> all{{"INFO", -1},
                                                     {"TIME", 1},
                                                     {"PUBLISH", 3},
                                                     {"SCAN", -2},
                                                     {"DEL", -2},
                                                     {"EXISTS", -2},
                                                     {"TYPE", 2},
                                                     {"PTTL", 2},
                                                     {"PEXPIRE", -3},
                                                     {"PERSIST", 2},
                                                     {"GET", 2},
                                                     {"PEXPIREAT", -3},
                                                     {"SET", -3},
                                                     {"STRLEN", 2},
                                                     {"HGET", 3},
                                                     {"HGETALL", 2},
                                                     {"HLEN", 2},
                                                     {"HSET", -4},
                                                     {"HDEL", -3},
                                                     {"HEXISTS", 3},
                                                     {"HINCRBY", 4},
                                                     {"XADD", -5},
                                                     {"XDEL", -3},
                                                     {"XRANGE", -4},
                                                     {"ZADD", -4},
                                                     {"ZREM", -3},
                                                     {"ZSCORE", 3},
                                                     {"ZCOUNT", 4},
                                                     {"ZRANGE", -4},
                                                     {"ZRANGEBYSCORE", -4},
                                                     {"ZREMRANGEBYSCORE", 4},
                                                     {"PUBSUB", 3}};
    return all;
}

constexpr std::array type_names{"string", "hash", "zset", "stream"};

template <class Wanted, class Value>
Wanted& as(Value& value) {
    if (auto* wanted = std::get_if<Wanted>(&value)) return *wanted;
    throw Refusal{"WRONGTYPE Operation against a key holding the wrong kind of value"};
}

}  // namespace

void Store::set_time(std::chrono::microseconds now) {
    now_us_ = now.count();
    while (!by_expiry_.empty() && by_expiry_.begin()->first < now_ms()) {
        erase(keys_.find(by_expiry_.begin()->second));
    }
}

void Store::clear() {
    by_expiry_.clear();
    by_serial_.clear();
    keys_.clear();
}

void Store::load(const Store& snapshot) {
    clear();
    for (const auto& [name, entry] : snapshot.keys_) {
        const Key key = insert(name);
        key->second.value = entry.value;
        set_expiry(key, entry.expires_at);
    }
}

std::map<std::string, std::int64_t> Store::lifetimes() const {
    std::map<std::string, std::int64_t> all;
    for (const auto& [name, entry] : keys_) all[name] = lifetime(entry);
    return all;
}

Reply Store::run(const Words& command) {
    const std::string name = upper(command.at(0));
    const auto arity = arities().find(name);
    if (arity == arities().end()) {
        unmodelled_ = name;
        return error("ERR unknown command '" + name +
                     "': the testing server has only what locks need");
    }
    const auto words = static_cast<int>(command.size());
    if (arity->second > 0 ? words != arity->second : words < -arity->second) {
        return error("ERR wrong number of arguments for " + name);
    }
    try {
        return dispatch(name, command);
    } catch (const UnknownForm& refusal) {
        unmodelled_ = name;
        return error(refusal.what());
    } catch (const Refusal& refusal) {
        return error(refusal.what());
    }
}

template <class Collection, class Use>
Reply Store::with(std::string_view name, Use use) {
    const auto key = keys_.find(name);
    Collection fresh;
    Collection& collection = key == keys_.end() ? fresh : as<Collection>(key->second.value);
    Reply reply = use(collection);
    if (key != keys_.end() && collection.empty()) erase(key);
    if (!fresh.empty()) insert(name)->second.value = std::move(fresh);
    return reply;
}

Reply Store::dispatch(std::string_view name, const Words& command) {
    const auto run_on = [&](auto& collection) { return collection.run(name, command); };
    if (name[0] == 'H') return with<Hash>(command[1], run_on);
    if (name[0] == 'Z') return with<SortedSet>(command[1], run_on);
    if (name[0] == 'X') {
        return with<Stream>(command[1],
                            [&](Stream& stream) { return stream.run(name, command, now_ms()); });
    }
    if (name == "INFO") return info ? text(info()) : error("NOPERM no right to run INFO");
    if (name == "SET") return set(command);
    if (name == "SCAN") return scan(command);
    if (name == "PUBLISH") return count(on_publish ? on_publish(command[1], command[2]) : 0);
    if (name == "PUBSUB") {  // Only NUMSUB.
        return array(
            {text(command[2]), count(count_subscribers ? count_subscribers(command[2]) : 0)});
    }
    if (name == "TIME") {
        return array(
            {text(std::to_string(now_us_ / 1'000'000)), text(std::to_string(now_us_ % 1'000'000))});
    }
    if (name != "EXISTS" && name != "DEL") return on_key(name, command);
    std::size_t found = 0;
    for (std::size_t i = 1; i < command.size(); ++i) {
        const auto key = keys_.find(command[i]);
        if (key == keys_.end()) continue;
        ++found;
        if (name == "DEL") erase(key);
    }
    return count(found);
}

Reply Store::on_key(std::string_view name, const Words& command) {
    const auto key = keys_.find(command[1]);
    const bool exists = key != keys_.end();
    if (name == "GET") return exists ? text(as<std::string>(key->second.value)) : Reply{};
    if (name == "STRLEN") return count(exists ? as<std::string>(key->second.value).size() : 0);
    if (name == "TYPE") return status(exists ? type_names.at(key->second.value.index()) : "none");
    if (name == "PTTL") return integer(exists ? lifetime(key->second) : -2);
    if (name == "PERSIST") {
        const bool expires = exists && key->second.expires_at;
        if (expires) set_expiry(key, std::nullopt);
        return count(expires);
    }
    // The options of PEXPIRE and PEXPIREAT came after Redis 6.2, so no lock script may use them.
    if (command.size() != 3) throw UnknownForm{};
    const std::int64_t at =
        deadline(name == "PEXPIRE" ? "PX" : "PXAT", integer_argument(command[2]));
    if (exists) at <= now_ms() ? erase(key) : set_expiry(key, at);
    return count(exists);
}

Reply Store::set(const Words& command) {
    bool only_new = false, only_old = false, gets = false, keeps_expiry = false;
    std::optional<std::int64_t> expires_at;
    for (std::size_t i = 3; i < command.size(); ++i) {
        const std::string option = upper(command[i]);
        const bool timed = option == "PX" || option == "EX" || option == "PXAT" || option == "EXAT";
        if (timed && !expires_at && i + 1 < command.size()) {
            const std::int64_t amount = integer_argument(command[++i]);
            if (amount <= 0) throw Refusal{"ERR invalid expire time"};
            expires_at = deadline(option, amount);
        } else if (option == "NX" || option == "XX") {
            (option == "NX" ? only_new : only_old) = true;
        } else if (option == "GET" || option == "KEEPTTL") {
            (option == "GET" ? gets : keeps_expiry) = true;
        } else {
            throw UnknownForm{};
        }
    }
    if ((only_new && only_old) || (keeps_expiry && expires_at)) throw UnknownForm{};

    auto key = keys_.find(command[1]);
    const bool exists = key != keys_.end();
    Reply before = gets && exists ? text(as<std::string>(key->second.value)) : Reply{};
    if (exists ? only_new : only_old) return before;
    if (!exists) key = insert(command[1]);
    key->second.value = std::string{command[2]};
    if (!keeps_expiry) set_expiry(key, expires_at);
    return gets ? before : status("OK");
}

// The cursor is the serial number of the next key, so keys may come and go between pages.
Reply Store::scan(const Words& command) const {
    const auto cursor = to_integer(command[1]);
    if (!cursor) throw Refusal{"ERR invalid cursor"};
    std::string_view pattern = "*";
    std::string type;
    std::int64_t left = 10;
    for (std::size_t i = 2; i < command.size(); i += 2) {
        const std::string option = i + 1 < command.size() ? upper(command[i]) : "";
        if (option == "MATCH") pattern = command[i + 1];
        if (option == "TYPE") type = upper(command[i + 1]);
        if (option == "COUNT") left = integer_argument(command[i + 1]);
        if (left < 1 || (option != "MATCH" && option != "TYPE" && option != "COUNT")) {
            throw UnknownForm{};
        }
    }
    Reply found = array({});
    auto next = by_serial_.lower_bound(static_cast<std::uint64_t>(*cursor));
    for (; left > 0 && next != by_serial_.end(); --left, ++next) {
        const auto& [name, entry] = *next->second;
        if (!type.empty() && type != upper(type_names.at(entry.value.index()))) continue;
        if (matches_glob(pattern, name)) found.items.push_back(text(name));
    }
    return array(
        {text(std::to_string(next == by_serial_.end() ? 0 : next->first)), std::move(found)});
}

Store::Key Store::insert(std::string_view name) {
    const Key key = keys_.emplace(name, Entry{{}, ++last_serial_}).first;
    by_serial_.emplace(last_serial_, key);
    return key;
}

void Store::erase(Key key) {
    set_expiry(key, std::nullopt);
    by_serial_.erase(key->second.serial);
    keys_.erase(key);
}

void Store::set_expiry(Key key, std::optional<std::int64_t> at) {
    if (const auto old = std::exchange(key->second.expires_at, at)) {
        by_expiry_.erase({*old, key->first});
    }
    if (at) by_expiry_.emplace(*at, key->first);
}

/// In Unix milliseconds. `unit` is one of SET's: EX, PX, EXAT or PXAT.
std::int64_t Store::deadline(std::string_view unit, std::int64_t amount) const {
    const bool from_now = unit.size() == 2;
    if (__builtin_mul_overflow(amount, unit[0] == 'E' ? 1000 : 1, &amount) ||
        __builtin_add_overflow(amount, from_now ? now_ms() : 0, &amount)) {
        throw Refusal{"ERR invalid expire time"};
    }
    return amount;
}

std::int64_t Store::lifetime(const Entry& entry) const {
    return entry.expires_at ? *entry.expires_at - now_ms() : -1;
}

}  // namespace redlock::model
