#pragma once

#include <semaphore.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "redis/platform.hpp"
#include "redis/runtime.hpp"
#include "redis/socket.hpp"
#include "redis/worker.hpp"

namespace redlock::detail {

/// The real `Runtime`: one mutex over all that is built on it, and one thread for I/O and timers.
///
/// Handing each reply from that thread to the caller would cost a lone caller two thread switches
/// a command. So a caller that waits alone "leads": it watches the sockets itself, while the I/O
/// thread stands back. That thread still runs every timer, and takes the sockets back within
/// 2 ms, so renewal never depends on a caller.
class Reactor final : public Runtime {
public:
    /// Where one thread waits for another to finish its work.
    class Sleeper {
    public:
        Sleeper() { sem_init(&semaphore_, 0, 0); }
        Sleeper(const Sleeper&) = delete;
        Sleeper& operator=(const Sleeper&) = delete;
        ~Sleeper() { sem_destroy(&semaphore_); }

    private:
        friend class Reactor;
        sem_t semaphore_{};
        bool woken_ = false;
        bool asleep_ = false;
    };

    /// Holds the mutex. What was started under it is sent when it ends.
    class Section {
    public:
        explicit Section(Reactor& reactor) : reactor_{&reactor} { reactor.lock(); }
        Section(const Section&) = delete;
        Section& operator=(const Section&) = delete;
        ~Section();

        /// Ends the section, and returns once `wake` has been called for `sleeper`.
        void wait(Sleeper& sleeper);

    private:
        Reactor* reactor_;  // Null once ended.
    };

    /// Counts a call that is waiting for Redis, blocking or not. Needs no section.
    class Caller {
    public:
        explicit Caller(Reactor& reactor) : callers_{reactor.callers_} { ++callers_; }
        Caller(const Caller&) = delete;
        Caller& operator=(const Caller&) = delete;
        ~Caller() { --callers_; }

    private:
        std::atomic<int>& callers_;
    };

    Reactor();
    ~Reactor() override { stop(); }

    /// Ends the threads. Nothing built on the reactor runs afterwards. Needs no section.
    void stop();

    void wake(Sleeper& sleeper);

    Time now() const override { return BootClock::now(); }
    Millis wall_clock() const override;
    std::shared_ptr<Stream> dial(const Endpoint& endpoint, const TlsOptions* tls,
                                 Stream::Listener& listener) override;
    void offload(Task work, Task then) override;

private:
    /// What one thread polls.
    struct PollSet {
        Bell bell;
        std::vector<pollfd> descriptors;
        std::vector<std::weak_ptr<Socket>> sockets;
    };

    /// A name lookup cannot be cut short, so `stop` leaves the helper behind if it is in one. The
    /// helper then touches nothing but this.
    enum class HelperState { running, looking_up, stopped };

    void lock() { mutex_.lock(); }
    void unlock();
    void run();
    void lead(Sleeper& sleeper);
    void flush();
    void poll(PollSet& set, bool with_sockets, Duration timeout);

    std::mutex mutex_;
    std::atomic<int> callers_{0};
    std::vector<std::weak_ptr<Socket>> sockets_;
    bool needs_service_ = false;
    std::vector<Sleeper*> to_wake_;  // Woken after unlocking, or they would wake into the mutex.

    PollSet thread_set_;
    bool thread_asleep_ = false;
    bool thread_watches_ = true;
    bool thread_should_watch_ = true;
    Time thread_wakes_at_{};
    bool stopping_ = false;

    PollSet leader_set_;
    Sleeper* leader_ = nullptr;
    bool leader_asleep_ = false;
    Time stand_back_until_{};

    // Touched by the helper alone. All streams of a client have the same options.
    std::shared_ptr<TlsContext> tls_;
    std::shared_ptr<std::atomic<HelperState>> helper_state_ =
        std::make_shared<std::atomic<HelperState>>(HelperState::running);
    std::optional<Worker> helper_;
    std::thread thread_;
};

}  // namespace redlock::detail
