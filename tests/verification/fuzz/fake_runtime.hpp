#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "io/runtime.hpp"
#include "redis/reply.hpp"

namespace redlock::test {

/// A connection whose server is the test. It opens no socket, whatever address it was given.
struct FakeStream final : detail::Stream {
    explicit FakeStream(Listener& client) : listener{&client} {}

    void write(std::string_view bytes) override { commands.feed(bytes); }
    void close() override { listener = nullptr; }

    void deliver(std::string_view bytes) const {
        if (listener != nullptr) listener->on_data(bytes);
    }
    void cut() { std::exchange(listener, nullptr)->on_closed({Errc::unavailable, "it was cut"}); }

    Listener* listener;            // Null once closed.
    detail::ReplyParser commands;  // A command is an array of strings.
};

/// Time passes when the test says so.
class FakeRuntime final : public detail::Runtime {
public:
    FakeRuntime() : Runtime{1} {}

    /// Like a real clock, it never gives the same reading twice.
    detail::Time now() const override { return now_ += detail::Duration{1}; }
    detail::Millis wall_clock() const override { return {}; }

    void look_up(const detail::Endpoint& endpoint, LookedUp then) override {
        then({{endpoint.label()}});
    }
    std::shared_ptr<detail::Stream> dial(detail::Addresses /*addresses*/,
                                         std::unique_ptr<detail::TlsSession> /*tls*/,
                                         detail::Stream::Listener& listener) override {
        return streams_.emplace_back(std::make_shared<FakeStream>(listener));
    }
    void offload(Thread /*thread*/, detail::Task work, detail::Task then) override {
        work();
        after({}, std::move(then));
    }

    void pass(detail::Duration duration) {
        const detail::Time end = now() + duration;
        while (next_due() <= end) {
            now_ = std::max(now_, next_due());
            run_due();
        }
        now_ = std::max(now_, end);
    }

    std::vector<std::shared_ptr<FakeStream>> open_streams() {
        const auto closed = [](const auto& stream) { return stream->listener == nullptr; };
        streams_.erase(std::remove_if(streams_.begin(), streams_.end(), closed), streams_.end());
        return streams_;
    }

private:
    mutable detail::Time now_{std::chrono::hours{1}};
    std::vector<std::shared_ptr<FakeStream>> streams_;
};

}  // namespace redlock::test
