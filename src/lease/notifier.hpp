#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include <redlock/detail/function.hpp>
#include <redlock/event.hpp>

namespace redlock::detail {

/// Gets user code run on the callback thread, never under the engine's mutex. Thread-safe. Leases
/// share it, so it may outlive the client.
class Notifier : public std::enable_shared_from_this<Notifier> {
public:
    /// Runs a job later, in order.
    using Post = std::function<void(Function<>)>;

    Notifier(Observer observer, Post post)
        : observer_{std::move(observer)}, post_{std::move(post)} {}

    void post(Function<> job) const { post_(std::move(job)); }

    bool observed() const { return observer_ != nullptr; }
    /// False while the observer is far behind. The request then has the id 0, and its events are
    /// dropped together, so that those which remain still pair up. A loss is always reported.
    bool admits_request();
    void report(Event event);

    /// On the callback thread: calls user code, and tells the observer if it throws.
    void guard(std::string_view lock_name, const Function<>& callback) const noexcept;

private:
    friend class LeaseState;

    void deliver_next();
    void deliver(const Event& event) const noexcept;

    const Observer observer_;
    const Post post_;

    // Events have a queue of their own, or a loss callback would wait behind them all.
    std::mutex events_mutex_;
    std::deque<Event> events_;
    bool delivering_ = false;
    bool warned_ = false;

    // For the loss callbacks of all the client's leases, which keeps each lease small.
    std::mutex mutex_;
    std::condition_variable callback_ended_;
    const void* running_lease_ = nullptr;
    std::thread::id running_thread_;
};

}  // namespace redlock::detail
