// Drives a whole engine. The input chooses the deployment, the user's calls, the passing of time
// and all that the servers say: the usual answer, another of a likely shape, or bytes of its own.

#include <array>
#include <deque>
#include <string>

#include "client/url.hpp"
#include "fake_runtime.hpp"
#include "lease/engine.hpp"
#include "lease/share/pool.hpp"
#include "lease/ticket.hpp"
#include "locks/kinds.hpp"
#include "target.hpp"
#include "wire.hpp"

namespace {

using namespace redlock;
using namespace redlock::detail;
using namespace redlock::test;

class Input {
public:
    explicit Input(std::string_view bytes) : rest_{bytes} {}

    bool empty() const { return rest_.empty(); }
    std::size_t below(std::size_t bound) {
        const std::string_view byte = take(1);
        return byte.empty() ? 0 : static_cast<unsigned char>(byte[0]) % bound;
    }
    std::string text() { return std::string{take(below(64))}; }
    template <class Item>
    Item one_of(std::initializer_list<Item> items) {
        return items.begin()[below(items.size())];
    }

private:
    std::string_view take(std::size_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view rest_;
};

class Call final : public Ticket {
public:
    using Ticket::Ticket;

    bool finished = false;
    LeasePtr lease;

private:
    void finish(LeasePtr granted, std::optional<Failure> failure) override {
        require(!std::exchange(finished, true), "a call ends once");
        require(!granted || !failure, "a call that fails has no lease");
        require(!granted || (granted->token > 0 && granted->token < token_bound),
                "a token is from 1 to 2^53");
        if (failure) require_printable(failure->message);
        lease = std::move(granted);
    }
};

enum class Setting { single, sentinel, cluster, quorum };

std::vector<Location> locations_for(Setting setting) {
    if (setting == Setting::quorum) return parse_quorum({"a", "b", "c"}, {});
    return {parse_url(setting == Setting::single     ? "redis://user:password@a/1"
                      : setting == Setting::sentinel ? "redis+sentinel://a,b/master"
                                                     : "redis+cluster://a,b",
                      {})};
}

class Scene {
public:
    explicit Scene(std::string_view bytes)
        : input_{bytes},
          setting_{static_cast<Setting>(input_.below(4))},
          deployment_{runtime_, options_, locations_for(setting_), setting_ == Setting::quorum},
          engine_{deployment_,
                  {"client", "1@host"},
                  std::make_shared<LeaseCommons>(std::make_shared<Notifier>(
                      [](const Event& event) { require_printable(event.message + event.server); },
                      [this](const JobPtr& job) { runtime_.after(0s, [job] { job->run(); }); }))} {}

    void play() {
        start_call();
        while (!input_.empty()) {
            step();
            runtime_.pass(1us);
        }
        fall_silent();
        for (Call& call : calls_) release(call);
        pool_->close();
        engine_.close();
        runtime_.settle();
        runtime_.drop_tasks();
    }

private:
    ClientOptions choose_options() {
        ClientOptions options;
        options.min_replicas = input_.one_of({0, 0, 0, 1});
        options.outage_timeout = 2s;
        return options;
    }

    void step() {
        switch (input_.below(12)) {
            case 0: return start_call();
            case 1: return use(calls_[input_.below(calls_.size())]);
            case 2: return runtime_.pass(input_.one_of({1ms, 30ms, 300ms, 1000ms}));
            case 3:
            case 4:
            case 5: return misbehave();
            case 6: return hand_over();
            default: return answer_all();
        }
    }

    LockSpec choose_spec() {
        LockOptions options;
        options.lease = input_.one_of({2s, 3s, 30s});
        options.fair = setting_ != Setting::quorum && input_.below(4) == 0;
        if (!options.fair) options.wait = input_.one_of({Wait::queue, Wait::queue, Wait::backoff});
        options.redisson = true;
        LockSpec spec = mutex_spec(options);
        switch (input_.below(8)) {
            case 0: return recursive_spec(options);
            case 1: return reader_spec(options);
            case 2: return permit_spec(options, 2);
            case 3: return period_spec(options, 1s, OnCrash::skip);
            case 4: spec.pool = options.fair ? nullptr : pool_; break;
            case 5: spec.part = true; break;
            default: break;
        }
        return spec;
    }

    void start_call() {
        const LockSpec spec = choose_spec();
        Specs& specs = specs_.emplace_back(Specs{named(spec, "lock:", "a")});
        if (spec.part) specs.push_back(named(spec, "lock:", "b"));
        calls_.emplace_back(engine_, specs, Patience{input_.one_of<Duration>({0s, 2s, 2s})})
            .start();
    }

    void use(Call& call) {
        if (!call.finished) return call.cancel({Errc::cancelled, "cancelled"});
        if (!call.lease || input_.below(4) != 0) return release(call);
        engine_.holds.extend(*call.lease, 5s, [](bool /*held*/, const auto& /*failure*/) {});
    }

    void release(Call& call) {
        if (const LeasePtr lease = std::move(call.lease))
            engine_.holds.release(*lease, [](auto) {});
    }

    void answer_all() {
        const bool busy = input_.below(3) == 0;
        for (const auto& stream : runtime_.open_streams()) {
            std::string replies;
            while (const auto command = stream->commands.next())
                replies += usual(stream, *command, busy);
            stream->deliver(replies);
        }
    }

    std::string usual(const std::shared_ptr<FakeStream>& stream, const Reply& command, bool busy) {
        const std::string& name = command[0].text;
        if (name == "HELLO") {
            // No mode, which suits every deployment.
            return array({bulk("version"), bulk("7.0.0"), bulk("role"), bulk("master")});
        }
        if (name == "INFO") return bulk("# Server\r\nuptime_in_seconds:100\r\n");
        if (name == "SENTINEL") return array({bulk(busy ? "c" : "d"), bulk("6379")});
        if (name == "CLUSTER") return slot_map(0, 16'383, busy ? "a" : "b");
        if (name == "WAIT") return number(1);
        if (contains(name, "SUBSCRIBE")) {
            channel_ = command[1].text;
            subscriber_ = stream;
            const char* done = contains(name, "UNSUB") ? "unsubscribe" : "subscribe";
            return array({bulk(done), bulk(channel_), number(1)});
        }
        if (!starts_with(name, "EVAL")) return "+OK\r\n";

        if (contains(command[3].text + command[4].text, "}life")) {
            return life_report(busy ? "second" : "first", busy ? 20 : 0);
        }
        // A release that may hand over has four keys too, but fewer arguments.
        const bool acquires = command[2].text == "4" && command.items.size() >= 14;
        if (!acquires) return number(command[2].text == "2" ? token_ += 4 : 1);
        if (!command[13].text.empty()) waiter_ = command[13].text;
        if (!command[14].text.empty()) offer_ = command[14].text;
        if (busy) return array({number(0), number(500), number(-1)});
        token_ += 4;
        return array({number(1), number(token_ - 3), number(token_)});
    }

    /// Mostly the grant that the latest offer asked for, and otherwise one with an odd part.
    void hand_over() {
        const auto or_odd = [this](const std::string& usual_word) {
            if (input_.below(8) != 0) return usual_word;
            return input_.below(2) == 0 ? std::to_string(odd_number()) : input_.text();
        };
        std::string grant = '=' + or_odd(offer_);
        grant += ' ' + or_odd(std::to_string(++token_));
        grant += ' ' + or_odd(waiter_);
        if (subscriber_)
            subscriber_->deliver(array({bulk("message"), bulk(channel_), bulk(grant)}));
    }

    void misbehave() {
        const auto streams = runtime_.open_streams();
        if (streams.empty()) return;
        FakeStream& stream = *streams[input_.below(streams.size())];
        switch (input_.below(8)) {
            case 0: return stream.cut();
            case 1: return stream.deliver(input_.text());
            case 2:
            case 3: return stream.deliver(message());
            default: stream.commands.next(); return stream.deliver(odd_reply());
        }
    }

    std::string message() {
        const char* type = input_.one_of({"message", "smessage", "sunsubscribe"});
        const std::string channel = input_.below(4) == 0 ? input_.text() : channel_;
        const std::string body =
            input_.below(4) == 0
                ? input_.text()
                : input_.one_of<std::string>({waiter_, "?lock:a", "0", ".", "=", ""});
        return array({bulk(type), bulk(channel), bulk(body)});
    }

    std::int64_t odd_number() {
        return input_.one_of<std::int64_t>(
            {0, 1, 2, -1, -2, 16'383, 16'384, token_bound - 1, token_bound, INT64_MAX, INT64_MIN});
    }

    std::string odd_reply() {
        switch (input_.below(8)) {
            case 0: return '-' + input_.text() + "\r\n";
            case 1:
            case 2:
                return input_.one_of({"-NOSCRIPT\r\n", "-MOVED 1 c:1\r\n", "-ASK 1 :2\r\n",
                                      "-TRYAGAIN\r\n", "-READONLY .\r\n", "-CROSSSLOT\r\n",
                                      "-NOPERM\r\n", "-LOADING\r\n", "$-1\r\n", "*0\r\n"});
            case 3: return bulk(input_.text());
            case 4: return number(odd_number());
            case 5:
                return array({number(odd_number()), number(odd_number()), number(odd_number())});
            case 6: return array({bulk(input_.text()), bulk(input_.text())});
            default: {
                const std::array range{odd_number(), odd_number()};
                return slot_map(range[0], range[1], input_.text());
            }
        }
    }

    /// Whatever the servers have said, no wait and no lease outlasts their silence.
    void fall_silent() {
        const auto settled = [this](const Call& call) {
            return call.finished && !(call.lease && call.lease->held(runtime_.now()));
        };
        const Time limit = runtime_.now() + 2min;
        while (!std::all_of(calls_.begin(), calls_.end(), settled)) {
            require(runtime_.now() < limit, "waits and leases end when the servers are silent");
            runtime_.pass(1s);
        }
    }

    Input input_;
    const Setting setting_;
    const ClientOptions options_ = choose_options();
    FakeRuntime runtime_;
    Deployment deployment_;
    Engine engine_;
    const std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(PoolOptions{});
    std::deque<Specs> specs_;
    std::deque<Call> calls_;
    std::int64_t token_ = 1;
    std::string channel_;  // The last that the client named.
    std::string waiter_;
    std::string offer_;
    std::shared_ptr<FakeStream> subscriber_;
};

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    Scene{{reinterpret_cast<const char*>(data), size}}.play();
    return 0;
}
