#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "redis/request.hpp"
#include "testing/lua.hpp"
#include "testing/store.hpp"

namespace redlock::sim {

using model::array, model::error, model::integer, model::text;
using model::Reply, model::Store, model::Words;

/// Compiled Lua, which runs as it would in Redis. All programs share one interpreter, so only one
/// thread may use them.
class Program {
public:
    /// Throws if `source` does not compile.
    explicit Program(std::string_view source);

    /// `command` is a whole EVAL or EVALSHA.
    Reply run(Store& store, const Words& command) const;
    Reply run(const model::Interpreter::Commands& commands, const Words& command) const;

private:
    model::Interpreter::Script script_;
};

struct LockScript {
    std::string name;
    const detail::Script& script;
    Program program;
};

/// The library's own, compiled once: acquire, renew, fence, release, places and succeed of each
/// kind in turn.
const std::vector<LockScript>& lock_scripts();

/// On one line, for people.
std::string show(const Reply& reply);

}  // namespace redlock::sim
