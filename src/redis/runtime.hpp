#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string_view>

#include <redlock/options.hpp>

#include "redis/endpoint.hpp"
#include "redis/failure.hpp"
#include "redis/time.hpp"

namespace redlock::detail {

using Task = std::function<void()>;

/// Bytes to and from a server. What is written before it has connected is sent once it has.
class Stream {
public:
    /// Never called from within `dial`, `write` or `close`, nor after `close`.
    class Listener {
    public:
        virtual void on_data(std::string_view bytes) = 0;
        virtual void on_closed(Failure why) = 0;

    protected:
        ~Listener() = default;
    };

    virtual ~Stream() = default;
    virtual void write(std::string_view bytes) = 0;
    virtual void close() = 0;
};

class Timer;

/// All that the library's logic knows of the world: time, chance and the network. `Reactor` is the
/// real one; the simulation has another. Everything built on one runtime is run by one thread at a
/// time, and so needs no locks of its own.
class Runtime {
public:
    explicit Runtime(std::uint64_t seed) : random_{seed} {}
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    virtual ~Runtime() = default;

    virtual Time now() const = 0;
    /// Since the Unix epoch. Only ever shown to people.
    virtual Millis wall_clock() const = 0;
    /// `tls` is null for plain text, and otherwise outlives the runtime's streams.
    virtual std::shared_ptr<Stream> dial(const Endpoint& endpoint, const TlsOptions* tls,
                                         Stream::Listener& listener) = 0;
    /// Runs `work`, which may block, away from all else; afterwards `then` runs like any task.
    virtual void offload(Task work, Task then) = 0;

    /// From 0 up to, but without, `bound`.
    std::uint64_t random_below(std::uint64_t bound) { return random_() % bound; }
    /// Between half of `longest` and all of it.
    Duration jitter(Duration longest);

    /// Runs a task later, and owns it until then. To be able to cancel, use a `Timer`.
    void after(Duration delay, Task task) { tasks_.emplace(now() + delay, std::move(task)); }

    Time next_due() const;
    void run_due();
    /// For shutting down, while what the tasks refer to still exists.
    void drop_tasks() { tasks_.clear(); }

private:
    friend class Timer;
    std::mt19937_64 random_;
    std::multimap<Time, Timer*> timers_;
    std::multimap<Time, Task> tasks_;
};

/// Calls a member function of its owner at a time, unless cancelled or destroyed first.
class Timer {
public:
    template <auto Method, class Owner>
    static Timer calling(Runtime& runtime, Owner* owner) {
        return {runtime, owner, [](void* self) { (static_cast<Owner*>(self)->*Method)(); }};
    }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { cancel(); }

    void set(Time when);
    /// Leaves an earlier setting as it is: cheap, for owners that check the time when called.
    void set_by(Time latest);
    void cancel();

private:
    friend class Runtime;
    Timer(Runtime& runtime, void* owner, void (*call)(void*))
        : runtime_{runtime}, owner_{owner}, call_{call} {}

    Runtime& runtime_;
    void* owner_;
    void (*call_)(void*);
    std::multimap<Time, Timer*>::iterator entry_;
    bool armed_ = false;  // Unless it is, the timer may outlive its runtime.
};

}  // namespace redlock::detail
