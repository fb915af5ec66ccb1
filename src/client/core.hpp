#pragma once

#include <atomic>
#include <climits>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "io/reactor.hpp"
#include "io/worker.hpp"
#include "lease/engine.hpp"

namespace redlock::detail {

class Core;

/// A lease's way to its client, which it must not keep alive.
struct ClientCommons : LeaseCommons {
    using LeaseCommons::LeaseCommons;
    std::weak_ptr<Core> core;
};

/// All the layers of one client, and its threads. Handles and leases share it; the engine never
/// does. If an I/O thread is its last owner, it ends on the callback thread.
///
/// It starts at its first use. Until then it has no thread, descriptor or id, so after `fork()`
/// parent and child can each start their own copy.
class Core final : public std::enable_shared_from_this<Core>, private Job {
public:
    static std::shared_ptr<Core> make(const ClientOptions& options, std::vector<Location> locations,
                                      bool quorum);
    Core(const Core&) = delete;
    Core& operator=(const Core&) = delete;

    /// In a forked child the threads are gone and the mutex may be locked, so nothing may be used.
    bool inherited() const {
        const unsigned user = generation_;
        return user != unused && user != fork_generation();
    }
    /// Makes it usable in this process: starts it if need be. Throws `forked` if it is inherited.
    void check_process() {
        if (!running()) start();
    }
    /// Whether it has been started, and by this process.
    bool running() const { return started_ && !inherited(); }
    unsigned generation() const { return generation_; }
    /// Fails every wait, and all to come.
    void close() noexcept;

    const ClientOptions& options() const { return options_; }
    /// The number of URLs, if it is a quorum; else 0.
    std::size_t quorum_size() const { return quorum_size_; }

    // Each of these starts it if need be, and throws only then.
    Reactor& reactor() { return *started().reactor_; }
    Notifier& notifier() { return *started().notifier_; }
    /// Outside the reactor's mutex, only what never changes may be read from these two.
    Deployment& deployment() { return *started().deployment_; }
    Engine& engine() { return *started().engine_; }

    /// Sends the release and returns. False if the caller has to release and wait after all: too
    /// many releases are unconfirmed, the program is exiting, or memory is out.
    bool release_unwaited(LeaseState& lease) noexcept;
    /// Has `drain` called when the program exits. False if memory is out.
    bool drain_at_exit() noexcept;
    /// Waits until no release is left to retry. False if that took longer than `limit`.
    bool drain(Duration limit) noexcept;
    void drain() noexcept { drain(options_.command_timeout); }

    /// Calls `start` with a function, under the mutex, and blocks until the engine has called that
    /// once. False if memory ran out instead; the engine has then dropped the function. The client
    /// must be running. On an I/O thread, which must not block, it calls nothing and is false.
    template <class Start>
    [[nodiscard]] bool try_await(Start start) noexcept {
        if (Reactor::jobs_of_this_thread() != nullptr) return false;
        const Uninterruptible whole;
        const Reactor::Caller caller{*reactor_};
        Wait wait{*this};
        reactor_->run_and_wait(wait.sleeper, [&] {
            waits_.push_back(wait);
            start(
                [&wait] { wait.end(true); });  // One pointer, so handlers that hold it stay small.
        });
        return wait.succeeded;
    }
    template <class Start>
    void await(Start start) {
        check_process();
        if (!try_await(start)) throw std::bad_alloc{};
    }

private:
    struct Wait : Link<Wait> {
        explicit Wait(Core& waiting_in) : core{waiting_in} {}
        void end(bool success) noexcept;

        Core& core;
        Reactor::Sleeper sleeper;
        bool succeeded = false;
    };

    Core(ClientOptions options, std::vector<Location> locations, bool quorum);
    ~Core();
    void destroy() noexcept;
    void run() noexcept override { destroy(); }
    bool claim() noexcept;
    void start();
    Core& started() {
        if (!started_) start();
        return *this;
    }
    void recover() noexcept;

    static constexpr unsigned unused = UINT_MAX;

    const ClientOptions options_;
    const std::vector<Location> locations_;
    const std::size_t quorum_size_;
    std::atomic<unsigned> generation_{unused};
    std::mutex start_mutex_;  // Taken only after `claim`, so a child never finds it locked.
    std::atomic<bool> started_{false};
    bool closed_ = false;

    std::optional<Worker> callbacks_;
    std::shared_ptr<Notifier> notifier_;
    List<Wait> waits_;
    std::atomic<bool> drains_at_exit_{false};
    std::optional<Reactor> reactor_;
    std::optional<Deployment> deployment_;
    std::optional<Engine> engine_;
};

}  // namespace redlock::detail
