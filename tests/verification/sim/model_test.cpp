#include <gtest/gtest.h>

#include <map>
#include <sstream>

#include "locks/scripts.hpp"
#include "ops/probe.hpp"
#include "support/eventually.hpp"
#include "support/server.hpp"
#include "support/text.hpp"
#include "verification/sim/scripts.hpp"
#include "verification/sim/simulation.hpp"
#include "verification/sim/world.hpp"

namespace redlock::sim {
namespace {

// Makes a list of script calls, and returns each command that they sent, each reply and each
// result. Redis expires no key while a script runs, so a busy machine changes nothing. What depends
// on the real clock is made repeatable: TIME is given, PTTL is cut to whole hours, and stream ids
// are numbered.
constexpr const char* recorder = R"(
local log, ids, id_count, time = {}, {}, 0
local function number_id(id)
  if not ids[id] then id_count = id_count + 1; ids[id] = id_count end
  return '#' .. ids[id]
end
local function plain(value)
  if type(value) == 'string' then return (string.gsub(value, '%d+%-%d+', number_id)) end
  if type(value) ~= 'table' then return value end
  if value.err then return string.match(value.err, '%u+') end
  local copy = {}
  for i, item in ipairs(value) do copy[i] = plain(item) end
  return copy
end
local watched = {}
function watched.pcall(name, ...)
  if name == 'TIME' then return {string.sub(time, 1, -7), string.sub(time, -6)} end
  local reply = redis.pcall(name, ...)
  -- A stream made anew within a millisecond repeats its ids.
  if name == 'XADD' then ids[reply] = nil end
  if name == 'PTTL' and reply > 0 then reply = math.floor((reply + 1800000) / 3600000) * 3600000 end
  log[#log + 1] = plain({{name, ...}, type(reply) == 'table' and reply.ok or reply})
  return reply
end
function watched.call(...)
  local reply = watched.pcall(...)
  if type(reply) == 'table' and reply.err then error(reply.err) end
  return reply
end
for _, call in ipairs(calls) do
  time = call[1]
  local result = scripts[call[2]](call[3], call[4], watched)
  log[#log + 1] = {{call[2]}, result}
  for _, key in ipairs(call[3]) do watched.call('PTTL', key) end
end
return log
)";

std::string lua_list(const std::vector<std::string>& words) {
    std::string list = "{";
    for (const std::string& word : words) list += '\'' + word + "',";
    return list + '}';
}

/// `{time, script, keys, arguments}`, for one of a few owners who contend for one name.
std::string draw_call(World& world, std::size_t usual_kind, Duration time) {
    const std::size_t kind = world.one_in(4) ? world.below(5) : usual_kind;
    const std::size_t operation = world.pick({0U, 0U, 0U, 1U, 2U, 3U, 3U, 4U, 5U, 6U});
    const std::string micros = std::to_string(time / 1us);
    const std::string seat = kind == 3 ? "seat=" + std::to_string(time / 10s)
                                       : world.pick({"-", "-", "pool", "seat=0", "seat=1"});
    const std::string rule = kind >= 3 ? world.pick({"10000 skip", "10000 retry"})
                             : kind == 2
                                 ? world.pick({"", "", "2", "2", "3", "3 weight=2", "4 resizable"})
                                 : "";
    const auto owner_of = [&](const std::string& client) {
        const bool heavy = rule == "3 weight=2";
        return "redlock1 " + client + ":1 0 1@" + client + (heavy ? " weight=2 -" : ' ' + seat);
    };
    const std::string client = 'c' + std::to_string(world.below(4));
    const std::string owner = owner_of(client);
    const std::string other = owner_of('c' + std::to_string(world.below(4)));
    const std::string waiter = world.one_in(3) ? "" : client + ":2";
    const std::string offer = world.pick({"7", "7", "0", ""});
    const std::string lease = world.pick({"9000", "9000", "3600000", "7200000"});
    const std::string flag = world.pick({"", "1"});
    const std::string order = world.pick({"fair", "queue", "overtake", "any", "follow"});

    std::vector<std::string> arguments = std::vector<std::vector<std::string>>{
        {owner, "wake:", lease, order, waiter, offer, rule, flag},
        {owner, rule, lease, "2"},
        {owner, rule, micros, flag},
        {owner, "wake:", rule, flag, client + ":2"},
        {owner, rule, "wake:", "1", client + ":3", client + ":2"},
        {owner, "wake:", lease, other, rule},
        {owner, rule, lease, "2", micros, world.pick<std::string>({micros, "1", ""}),
         world.pick({"used", "unused"})}}[operation];
    if (operation != 5 && world.one_in(3)) arguments.pop_back();
    std::vector<std::string> keys{"lock", "queue", "waiters", "counter"};
    if (operation == 2) keys = {"lock", "counter"};
    if (operation == 6) keys = {"lock", "counter", "reclaimed"};
    return "{'" + micros + "','" + lock_scripts()[7 * kind + operation].name + "'," +
           lua_list(keys) + ',' + lua_list(arguments) + "},\n";
}

/// `with_operator` adds the scripts of src/ops, whose replies a real server orders as it likes.
std::string draw_program(std::uint64_t seed, Duration time, bool with_operator = false) {
    std::string source = "local scripts = {}\n";
    const auto define = [&source](const std::string& name, std::string_view body) {
        source +=
            "function scripts." + name + "(KEYS, ARGV, redis)\n" + std::string{body} + "\nend\n";
    };
    for (const LockScript& each : lock_scripts()) define(each.name, each.script.source);
    define("inspect", detail::scripts::inspect.source);
    define("force_release", detail::scripts::force_release.source);
    define("probe", detail::probe_script);
    World world{seed, nullptr};
    source += "local calls = {\n";
    for (int call = 0; call < 60; ++call) {
        time += world.up_to(world.pick({0ms, 300ms, 3000ms}));
        source += draw_call(world, seed % 5, time);
        if (world.one_in(8)) {
            source += "{'" + std::to_string(time / 1us) + "','life',{'life'}," +
                      lua_list({"5000", "500", "2000", world.pick({"", "earlier"}), "a:1",
                                world.pick({"no_info", "no_info recent uncached",
                                            "no_info reclaiming forced"})}) +
                      "},\n";
        }
        if (!with_operator || !world.one_in(8)) continue;
        const std::string name = world.pick({"inspect", "inspect", "force_release", "probe"});
        source += "{'" + std::to_string(time / 1us) + "','" + name + "'," +
                  lua_list({name == "probe" ? "scratch" : "lock", "queue", "waiters"}) +
                  (world.one_in(2) ? ",{'wake:'}},\n" : ",{'wake:','1@c1'}},\n");
    }
    return source + "}\n" + recorder;
}

/// As a script gets it.
std::string lua_value(const Reply& reply) {
    std::string string = "[==[" + reply.text + "]==]";
    switch (reply.type) {
        case Reply::Type::nil: return "false";
        case Reply::Type::integer: return std::to_string(reply.integer);
        case Reply::Type::text: return string;
        case Reply::Type::status: return "{ok = " + string + '}';
        case Reply::Type::error: return "{err = " + string + '}';
        case Reply::Type::array: break;
    }
    std::string list = "{";
    for (const Reply& item : reply.items) list += lua_value(item) + ',';
    return list + '}';
}

Reply converted(const test::Reply& real) {
    using Type = test::Reply::Type;
    if (real.type == Type::integer) return integer(real.integer);
    if (real.type != Type::array) return real.is_nil() ? Reply{} : text(real.text);
    Reply reply = array({});
    for (const test::Reply& item : real.elements) reply.items.push_back(converted(item));
    return reply;
}

std::chrono::microseconds time_of(test::Admin& admin) {
    const std::vector<std::string> time = admin.command({"TIME"}).strings();
    return std::chrono::seconds{std::stoll(time[0])} + 1us * std::stoll(time[1]);
}

TEST(Model, AnswersTheLockScriptsAsARealServerDoes) {
    const test::Server server;
    test::Admin admin = server.admin();
    std::map<std::string, int> uses;
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        admin.command({"FLUSHALL"});
        const auto now = time_of(admin);
        Store store;
        store.set_time(now);
        // The scripts' time is ahead, so that no deadline of theirs is past for the server.
        const std::string source = draw_program(seed, now + 10min);
        const Reply real = converted(admin.command({"EVAL", source, "0"}));
        const Reply model = Program{source}.run(store, {"EVAL", source, "0"});
        ASSERT_FALSE(model.is_error()) << model.text;
        for (std::size_t i = 0; i < std::max(real.items.size(), model.items.size()); ++i) {
            ASSERT_EQ(show(model[i]), show(real[i])) << "seed " << seed << ", step " << i;
            ++uses[real[i][0][0].text];
        }
    }
    for (const char* command :
         {"DEL",     "EXISTS", "GET",           "HDEL",    "HEXISTS",          "HGET",
          "HINCRBY", "HSET",   "PERSIST",       "PEXPIRE", "PEXPIREAT",        "PTTL",
          "PUBLISH", "SET",    "XADD",          "XDEL",    "XRANGE",           "ZADD",
          "ZCOUNT",  "ZRANGE", "ZRANGEBYSCORE", "ZREM",    "ZREMRANGEBYSCORE", "ZSCORE"}) {
        EXPECT_GT(uses[command], 0) << command << " was never compared";
    }
}

// Redis has Lua 5.1, and Dragonfly 5.4, which tells integers from floats and converts fewer
// strings.
TEST(Scripts, DoTheSameUnderLua54) {
    if (test::run({"lua5.4", "-v"}).status != 0) GTEST_SKIP() << "lua5.4 is not installed";
    const test::TempDir directory;
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        Store store;
        store.set_time(1'800'000'000s);
        std::string exchanges = "return {\n";
        const auto record = [&](const Words& command) {
            Reply reply = store.run(command);
            exchanges +=
                '{' + lua_list({command.begin(), command.end()}) + ',' + lua_value(reply) + "},\n";
            return reply;
        };
        const std::string source = draw_program(seed, 1'800'000'600s, true);
        const Reply expected = Program{source}.run(record, {"EVAL", source, "0"});
        ASSERT_FALSE(expected.is_error()) << expected.text;

        test::write_file(directory.file("script"), source);
        test::write_file(directory.file("exchanges"), exchanges + '}');
        const test::Finished other = test::run(
            {"lua5.4", REDLOCK_OTHER_LUA, directory.file("script"), directory.file("exchanges")},
            {{}, true});
        ASSERT_EQ(other.status, 0) << "seed " << seed << ": " << other.output;
        const std::vector<std::string> steps = test::split(other.output, '\n');
        ASSERT_EQ(steps.size(), expected.items.size()) << "seed " << seed;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            ASSERT_EQ(steps[i], show(expected[i])) << "seed " << seed << ", step " << i;
        }
    }
}

// The model stands in for Redis 6.0 by refusing the options that came with 6.2.
TEST(Scripts, GiveTheSameResultsWithoutTheOptionsOfRedis62) {
    const auto results_of = [](const std::string& source, bool old) {
        Store store;
        store.set_time(1'800'000'000s);
        const auto run = [&](const Words& command) {
            const bool recent = (command[0] == "SET" && command.back() == "GET") ||
                                (command[0] == "ZADD" && command[2] == "GT");
            return old && recent ? error("ERR syntax error") : store.run(command);
        };
        const Reply log = Program{source}.run(run, {"EVAL", source, "0"});
        std::string results = log.text;
        for (const Reply& step : log.items) {
            if (step[0].items.size() == 1) results += show(step) + '\n';
        }
        return results + show(store.run({"GET", "counter"}));
    };
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
        const std::string source = draw_program(seed, 1'800'000'600s);
        ASSERT_EQ(results_of(source, true), results_of(source, false)) << "seed " << seed;
    }
}

TEST(Model, ExpiresKeysAsARealServerDoes) {
    const test::Server server;
    test::Admin admin = server.admin();
    Store store;
    store.set_time(time_of(admin));
    const auto run_on_both = [&](const test::Command& command) {
        const Reply model = store.run({command.begin(), command.end()});
        EXPECT_EQ(show(model), show(converted(admin.command(command)))) << command[0];
    };
    run_on_both({"SET", "brief", "1", "NX", "PX", "1"});
    run_on_both({"SET", "lasting", "1", "NX", "PX", "3600000"});
    run_on_both({"HSET", "past", "field", "1"});
    run_on_both({"PEXPIREAT", "past", "1"});
    run_on_both({"PTTL", "past"});

    const auto over = time_of(admin) + 3ms;
    ASSERT_TRUE(test::eventually([&] { return time_of(admin) > over; }));
    store.set_time(over);
    run_on_both({"PTTL", "brief"});
    run_on_both({"GET", "lasting"});
}

TEST(Simulation, ReplaysASeedExactly) {
    const auto trace_of = [](std::uint64_t seed) {
        std::ostringstream trace;
        simulate(seed, &trace);
        return trace.str();
    };
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
        const std::string first = trace_of(seed);
        EXPECT_NE(first, trace_of(seed + 1));
        EXPECT_EQ(first, trace_of(seed));
    }
}

}  // namespace
}  // namespace redlock::sim
