#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

// What a test writes to a `FakeStream`, in RESP2.

namespace redlock::test {

inline std::string bulk(const std::string& text) {
    return '$' + std::to_string(text.size()) + "\r\n" + text + "\r\n";
}

inline std::string number(std::int64_t value) { return ':' + std::to_string(value) + "\r\n"; }

inline std::string array(std::initializer_list<std::string> items) {
    std::string wire = '*' + std::to_string(items.size()) + "\r\n";
    for (const std::string& item : items) wire += item;
    return wire;
}

/// The reply of life.lua from a server that denies INFO.
inline std::string life_report(const std::string& id, std::int64_t grace_ms = 0) {
    return array({number(1), bulk(id), bulk("mark"), number(grace_ms), number(1), bulk(""),
                  bulk("0"), number(0), bulk(""), number(0), number(0), number(0), number(0),
                  number(0), number(-1), number(0)});
}

inline std::string slot_map(std::int64_t first, std::int64_t last, const std::string& host) {
    return array({array({number(first), number(last), array({bulk(host), number(6379)})})});
}

}  // namespace redlock::test
