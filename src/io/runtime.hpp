#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "io/endpoint.hpp"
#include "io/failure.hpp"
#include "io/list.hpp"
#include "io/time.hpp"
#include "io/tls.hpp"

namespace redlock::detail {

using Task = std::function<void()>;

/// Bytes to and from a server. What is written before it has connected is sent once it has.
/// What arrives at the server is always a prefix of what was written: there is never a gap.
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
    /// Whether the peer's system has accepted the connection.
    virtual bool accepted() const { return false; }
    /// Which of the addresses answered.
    virtual Address address() const { return {}; }
};

/// Where an endpoint is.
struct Lookup {
    Addresses addresses{};
    std::optional<Failure> failure{};
    /// The host is a name, so a later lookup may give other addresses.
    bool may_change = false;
};

/// An object whose events only change its state and `Runtime::mark` it. What follows from the new
/// state is done in `settle`, once the event is over, so nothing is called halfway through a
/// change.
class Settling : public Link<Settling> {
public:
    virtual void settle() = 0;

protected:
    ~Settling() = default;
};

class Timer;

/// All that the library's logic knows of the world: time, chance and the network. `Reactor` is the
/// real one; the simulation has another. Everything built on one runtime is run by one thread at a
/// time, and so needs no locks of its own.
class Runtime {
public:
    /// Returns whether the answer was still wanted.
    using LookedUp = std::function<bool(const Lookup&)>;
    /// Where work that may block is done.
    enum class Thread {
        dedicated,  ///< A thread for this work alone. Stopping does not wait for it.
        shared,     ///< One thread for all user code. Stopping waits for it.
    };

    explicit Runtime(std::uint64_t seed) : random_{seed} {}
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    virtual ~Runtime() = default;

    virtual Time now() const = 0;
    /// Since the Unix epoch. Only ever shown to people.
    virtual Millis wall_clock() const = 0;
    /// `then` may be called at once.
    virtual void look_up(const Endpoint& endpoint, LookedUp then) = 0;
    /// `tls` is null for plain text.
    virtual std::shared_ptr<Stream> dial(Addresses addresses, std::unique_ptr<TlsSession> tls,
                                         Stream::Listener& listener) = 0;
    /// Runs `work`, which may block; afterwards `then` runs like any task. Both may outlive whoever
    /// gave them. Throws `Error` if there is no thread to be had.
    virtual void offload(Thread thread, Task work, Task then) = 0;

    /// From 0 up to, but without, `bound`.
    std::uint64_t random_below(std::uint64_t bound) { return random_() % bound; }
    /// Between half of `longest` and all of it.
    Duration jitter(Duration longest);

    /// Runs a task later, and owns it until then. To be able to cancel, use a `Timer`.
    void after(Duration delay, Task task) { tasks_.emplace(now() + delay, std::move(task)); }
    void mark(Settling& object) {
        if (!object.linked()) marked_.push_back(object);
    }

    /// The driver calls this after each event that it delivers.
    void settle() {
        while (!marked_.empty()) marked_.pop_front().settle();
    }
    Time next_due() const;
    /// Runs the timers and tasks that are due, and settles after each.
    void run_due();
    /// For shutting down, while what the tasks refer to still exists.
    void drop_tasks() { tasks_.clear(); }

private:
    friend class Timer;

    struct Alarm {
        Time when;
        std::uint64_t serial;  // Alarms of one instant go off in the order of setting.
        Timer* timer;
    };

    /// Puts `alarm` into the heap's vacant `index`, or wherever the order then takes it.
    void place(Alarm alarm, std::size_t index) noexcept;

    std::mt19937_64 random_;
    std::vector<Alarm> alarms_;  // A binary heap, so that setting a timer seldom allocates.
    std::uint64_t alarms_set_ = 0;
    std::multimap<Time, Task> tasks_;
    List<Settling> marked_;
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
    /// Like `set`, but keeps a setting that is due earlier. That is cheap, and suits an owner that
    /// checks the time when it is called.
    void set_by(Time latest);
    void cancel() noexcept;

private:
    friend class Runtime;
    static constexpr std::size_t unarmed = SIZE_MAX;

    Timer(Runtime& runtime, void* owner, void (*call)(void*))
        : runtime_{runtime}, owner_{owner}, call_{call} {}

    Runtime& runtime_;
    void* owner_;
    void (*call_)(void*);
    std::size_t index_ = unarmed;  // In the heap. While unarmed, it may outlive its runtime.
};

}  // namespace redlock::detail
