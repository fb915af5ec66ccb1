#pragma once

// The parts of the lease engine on a fake clock and network, where the test is the server.

#include <deque>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "client/url.hpp"
#include "lease/engine.hpp"
#include "locks/kinds.hpp"
#include "verification/fuzz/fake_runtime.hpp"
#include "verification/fuzz/wire.hpp"

namespace redlock::detail {

using test::array;
using test::bulk;
using test::FakeRuntime;
using test::FakeStream;
using test::number;

inline const std::string busy = array({number(0), number(-1), number(-1), number(0)});
inline const std::string yes = number(1);
inline const std::string no = number(0);

inline std::string tokens(std::int64_t first, std::int64_t last) {
    return array({number(1), number(first), number(last), number(0)});
}

/// A script call, as the server sees it. Each operation's .lua file names the arguments.
struct Sent {
    std::string operation;
    std::size_t keys;
    std::vector<std::string> arguments;
    std::shared_ptr<FakeStream> stream;
    std::string replies_behind{};  // To the checks that came after it.

    std::string argument(std::size_t index) const {
        return index < arguments.size() ? arguments[index] : "";
    }
    std::string owner() const { return argument(0); }
    std::string order() const { return argument(3); }
    std::string waiter() const { return argument(4); }
    std::string offer() const { return argument(5); }
};

inline std::string operation_of(const std::string& source_or_digest) {
    const auto is = [&](const Script& script) {
        return source_or_digest == script.source || source_or_digest == script.sha1;
    };
    for (const Kind* kind : {mutex_spec({}).kind, reader_spec({}).kind}) {
        if (is(kind->scripts.acquire)) return "acquire";
        if (is(kind->scripts.renew)) return "renew";
        if (is(kind->scripts.fence)) return "fence";
        if (is(kind->scripts.reclaim)) return "reclaim";
        if (is(kind->scripts.release)) return "release";
        if (is(kind->scripts.places)) return "places";
        if (is(kind->scripts.succeed)) return "succeed";
    }
    return source_or_digest;
}

class Call final : public Ticket {
public:
    using Ticket::Ticket;

    /// "waiting", "busy", "failed", or the token.
    std::string outcome = "waiting";
    LeasePtr lease;

private:
    void finish(LeasePtr granted, std::optional<Failure> failure) override {
        EXPECT_EQ(outcome, "waiting");
        outcome = granted ? std::to_string(granted->token) : failure ? "failed" : "busy";
        lease = std::move(granted);
    }
};

/// An engine whose script calls stay unanswered until the test answers them, oldest first.
class EngineTest : public testing::Test {
protected:
    explicit EngineTest(const char* url = "redis://a")
        : deployment{runtime, options_, {parse_url(url, {})}, false} {
        options_.command_timeout = 1h;
        run();
    }
    ~EngineTest() override {
        engine.close();
        for (Call& call : calls_) {
            if (call.lease) engine.holds.release(*call.lease, nullptr);
        }
        pool->close();
        runtime.settle();
        runtime.drop_tasks();
    }

    /// The call starts, but the engine settles only at the next `run`.
    Call& ask(const LockSpec& spec = mutex_spec({}), Duration wait = Duration::max(),
              std::initializer_list<const char*> names = {"a"},
              const Predecessors* from = nullptr) {
        Specs& specs = specs_.emplace_back();
        for (const char* name : names) specs.push_back(named(spec, "", name));
        calls_.emplace_back(engine, specs, Patience{wait}, from).start();
        return calls_.back();
    }
    Call& hold(const LockSpec& spec = mutex_spec({}), const std::string& grant = number(10)) {
        Call& call = ask(spec);
        answer("acquire", grant);
        return call;
    }
    void release(Call& call) {
        runtime.settle();
        engine.holds.release(*std::exchange(call.lease, nullptr), nullptr);
        run();
    }
    bool held(const Call& call) const { return call.lease && call.lease->held(runtime.now()); }

    /// Lets time pass, and answers all but scripts.
    void run(Duration duration = 1us) {
        runtime.pass(duration);
        while (read_commands()) runtime.pass(1us);
    }
    /// The operations that have no answer yet.
    std::string unanswered() {
        run();
        std::string text;
        for (const Sent& each : sent) text += (text.empty() ? "" : " ") + each.operation;
        return text;
    }
    Sent answer(const std::string& operation, const std::string& reply) {
        run();
        if (sent.empty() || sent.front().operation != operation) {
            throw std::runtime_error{"expected " + operation + ", but got: " + unanswered()};
        }
        Sent oldest = std::move(sent.front());
        sent.pop_front();
        oldest.stream->deliver(reply + oldest.replies_behind);
        run();
        return oldest;
    }
    /// Refuses attempts until they pause, and returns the last. A new subscription causes one.
    Sent refuse() {
        Sent last = answer("acquire", busy);
        while (!sent.empty() && sent.front().operation == "acquire") last = answer("acquire", busy);
        return last;
    }
    void cut() {
        run();
        const auto stream = sent.at(0).stream;
        sent.clear();
        stream->cut();
        run(20ms);
    }
    void publish(const std::string& message) {
        subscriber_->deliver(array({bulk("message"), bulk("~redlock~wake:me"), bulk(message)}));
        run();
    }
    void hand_over(const Sent& attempt, const std::string& token = "77") {
        publish("=" + attempt.offer() + " " + token + " " + attempt.waiter());
    }

    static LockSpec leased(Millis lease, bool auto_renew = true) {
        return mutex_spec({lease, auto_renew});
    }

private:
    bool read_commands() {
        bool any = false;
        for (const auto& stream : runtime.open_streams()) {
            while (const auto command = stream->commands.next()) {
                any = true;
                stream->deliver(read_command(*command, stream));
            }
        }
        return any;
    }

    std::string read_command(const Reply& command, const std::shared_ptr<FakeStream>& stream) {
        const std::string& name = command[0].text;
        if (name == "HELLO") {
            return array({bulk("mode"), bulk(deployment.is_cluster() ? "cluster" : "standalone")});
        }
        if (name == "INFO") return bulk("# Server\r\n");
        if (name == "CLUSTER") return test::slot_map(0, 16'383, master);
        if (contains(name, "SUBSCRIBE")) {
            const bool joins = name == "SUBSCRIBE";
            subscriber_ = stream;
            joins ? void(channels.insert(command[1].text)) : void(channels.erase(command[1].text));
            return array({bulk(joins ? "subscribe" : "unsubscribe"), bulk(command[1].text), yes});
        }
        if (contains(command[3].text, "}life")) {
            ++checks;
            return in_turn(life, stream);
        }
        if (command[2].text == "2" && contains(command[4].text, "}held:")) {
            published.push_back(command[5].text.substr(command[5].text.find(' ') + 1) +
                                (command[6].text.empty() ? " withdrawn" : ""));
            return in_turn(yes, stream);
        }
        Sent call{operation_of(command[1].text), std::stoul(command[2].text), {}, stream};
        for (std::size_t i = 3 + call.keys; i < command.items.size(); ++i) {
            call.arguments.push_back(command[i].text);
        }
        sent.push_back(std::move(call));
        return {};
    }

    /// Keeps the reply back while an earlier call on the stream has no answer.
    std::string in_turn(const std::string& reply, const std::shared_ptr<FakeStream>& stream) {
        if (sent.empty() || sent.back().stream != stream) return reply;
        sent.back().replies_behind += reply;
        return {};
    }

    ClientOptions options_;

protected:
    FakeRuntime runtime;
    Deployment deployment;
    std::vector<Event> events;
    Engine engine{deployment,
                  {"me", "1@host"},
                  std::make_shared<LeaseCommons>(std::make_shared<Notifier>(
                      [this](const Event& event) { events.push_back(event); },
                      [](const JobPtr& job) { job->run(); }))};
    const std::shared_ptr<Pool> pool = std::make_shared<Pool>(PoolOptions{2, 3s, 8s});
    std::deque<Sent> sent;
    std::set<std::string> channels;
    std::string master = "a";
    std::string life = test::life_report("first");
    int checks = 0;
    std::vector<std::string> published;  ///< Tokens, in the order of their commands.
    std::deque<Predecessors> kept_predecessors;

private:
    std::shared_ptr<FakeStream> subscriber_;
    std::deque<Specs> specs_;
    std::deque<Call> calls_;
};

}  // namespace redlock::detail
