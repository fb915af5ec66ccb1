#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "io/os.hpp"
#include "io/resolver.hpp"
#include "io/runtime.hpp"
#include "io/socket.hpp"
#include "io/worker.hpp"

namespace redlock::detail {

/// The real `Runtime`: one mutex over all that is built on it, and one thread for I/O and timers.
///
/// Handing each reply from that thread to the caller would cost a lone caller two thread switches
/// a command. So a caller that waits alone "leads": it watches the sockets itself, while the I/O
/// thread stands back. That thread still runs every timer, and looks at the sockets every
/// 20 ms, so renewal never depends on a caller.
///
/// Code under the mutex need not undo its work when an allocation fails. The reactor catches the
/// exception, drops its tasks, and has the layers above start afresh: see `on_no_memory`.
class Reactor final : public Runtime {
public:
    /// Where one thread waits for another to finish its work.
    class Sleeper {
        friend class Reactor;
        Signal signal_;
        Sleeper* next_to_wake_ = nullptr;
        bool woken_ = false;
        bool asleep_ = false;
    };

    /// Counts a call that is waiting for Redis, blocking or not. Needs no mutex.
    class Caller {
    public:
        explicit Caller(Reactor& reactor) : callers_{reactor.callers_} { ++callers_; }
        Caller(const Caller&) = delete;
        Caller& operator=(const Caller&) = delete;
        ~Caller() { --callers_; }

    private:
        std::atomic<int>& callers_;
    };

    /// `on_no_memory` runs under the mutex after a failed allocation. It must not throw, and must
    /// get rid of whatever may have been left halfway through a change.
    explicit Reactor(Task on_no_memory);
    ~Reactor() override { stop(); }

    /// Null unless this is a reactor's I/O thread, which runs these jobs once it has unlocked the
    /// mutex. They must not block.
    static JobQueue* jobs_of_this_thread() noexcept;

    // From any thread that does not have the mutex.

    /// Runs `work` under the mutex, and has the I/O thread send what it wrote. False if memory ran
    /// out, which may have been after `work` had finished.
    template <class Work>
    bool run(Work&& work) noexcept {
        mutex_.lock();
        const bool finished = attempt(work);
        leave();
        return finished;
    }
    /// Like `run`, but a lone caller sends the commands itself. The replies are read later.
    template <class Work>
    void run_and_send(Work&& work) noexcept {
        mutex_.lock();
        if (attempt(work)) send_if_alone();
        leave();
    }
    /// Like `run`, but returns only once `wake` has been called for `sleeper`. The sleep is a
    /// cancellation point, and a thread that is cancelled there must call `cancel_wait`.
    template <class Work>
    void run_and_wait(Sleeper& sleeper, Work&& work) {
        mutex_.lock();
        attempt(work);
        wait(sleeper);
    }
    /// Runs `work`, which must see to it that nobody wakes `sleeper` later. The sleeper may then
    /// be destroyed.
    template <class Work>
    void cancel_wait(Sleeper& sleeper, Work&& work) noexcept {
        bool signalled = false;
        run([&] {
            signalled = !std::exchange(sleeper.asleep_, false);
            work();
        });
        const Uninterruptible whole;
        if (signalled) sleeper.signal_.wait();
    }
    /// Ends the threads. Nothing built on the reactor runs afterwards.
    void stop() noexcept;

    // Under the mutex.

    void wake(Sleeper& sleeper) noexcept;

    Time now() const override { return BootClock::now(); }
    Millis wall_clock() const override { return os().wall_clock(); }
    void look_up(const Endpoint& endpoint, LookedUp then) override {
        resolver_.look_up(endpoint, std::move(then));
    }
    std::shared_ptr<Stream> dial(Addresses addresses, std::unique_ptr<TlsSession> tls,
                                 Stream::Listener& listener) override;
    void offload(Thread thread, Task work, Task then) override;

private:
    /// The descriptors that one thread polls. Any other thread can end that poll with `ring`.
    struct PollSet {
        PollSet();
        PollSet(const PollSet&) = delete;
        PollSet& operator=(const PollSet&) = delete;
        ~PollSet() { os().close_bell(bell); }
        void ring() const noexcept;

        std::vector<pollfd> descriptors{1};  // The bell's comes first.
        std::vector<std::weak_ptr<Socket>> sockets;
        Os::Bell bell;
        bool asleep = false;
    };

    /// Shared with offloaded work, which may outlive the reactor. `stop` sets the pointer to null.
    struct Handle {
        std::mutex mutex;
        Reactor* reactor = nullptr;
    };

    template <class Work>
    bool attempt(Work&& work) noexcept {
        try {
            work();
            settle();
            return true;
        } catch (const std::bad_alloc&) {
            recover();
            return false;
        }
    }
    void recover() noexcept;
    void leave() noexcept;
    void unlock() noexcept;
    void unlock_and_run_jobs() noexcept;
    void send_if_alone() noexcept;
    void send() noexcept;
    void wait(Sleeper& sleeper);
    void serve();
    void lead(Sleeper& sleeper);
    bool read_ahead();
    void flush();
    void poll(PollSet& set, bool with_sockets, Duration timeout);

    const Task on_no_memory_;
    std::mutex mutex_;
    std::atomic<int> callers_{0};
    std::vector<std::weak_ptr<Socket>> sockets_;
    Socket::Shared for_sockets_;
    unsigned unsent_calls_ = 0;
    // Sleepers are woken after the mutex is unlocked, or they would at once block on it.
    Sleeper* first_to_wake_ = nullptr;
    Sleeper** last_to_wake_ = &first_to_wake_;

    PollSet thread_set_;
    bool thread_watches_ = true;
    bool thread_should_watch_ = true;
    Time thread_wakes_at_{};
    bool stopping_ = false;

    PollSet leader_set_;
    Sleeper* leader_ = nullptr;
    Time leading_since_{};
    Time stand_back_until_{};
    unsigned polls_before_reading_ahead_ = 0;

    Resolver resolver_{*this};
    const std::shared_ptr<Handle> handle_ = std::make_shared<Handle>();
    std::optional<Worker> helper_;
    OsThread thread_;
};

}  // namespace redlock::detail
