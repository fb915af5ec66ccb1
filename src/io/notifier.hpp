#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include <redlock/lease.hpp>

#include "io/thread_pool.hpp"

namespace redlock::detail {

/// Gets user code run on the callback threads, never under the engine's mutex. Thread-safe. Leases
/// share it, so it may outlive the client.
class Notifier final : public Job, public std::enable_shared_from_this<Notifier> {
public:
    /// Takes the losses and warnings that no observer does. It must not block.
    using Complain = void (*)(EventType, std::string_view message) noexcept;

    Notifier(Observer observer, Inbox post, Complain complaints = nullptr)
        : observer_{std::move(observer)}, post_{std::move(post)}, complain_{complaints} {}

    /// Call it before the first job with this delivery, where it may throw.
    void prepare(Delivery delivery) const {
        if (delivery != Delivery::in_turn) thread_pool_.prepare();
    }
    void post(JobPtr job, Delivery delivery = Delivery::in_turn) const noexcept;
    void stop_thread_pool() const noexcept { thread_pool_.stop(); }

    bool observed() const { return observer_ != nullptr; }
    /// False while the observer is far behind. The request then has the id 0, and its events are
    /// dropped together, so that those which remain still pair up. A loss is always reported.
    bool admits_request();
    void report(Event event);
    void complain(EventType type, std::string_view message) const noexcept {
        if (complain_ != nullptr) complain_(type, message);
    }

    /// On a callback thread: calls user code, and tells the observer if it throws.
    template <class Call>
    void guard(std::string_view lock_name, const Call& callback) noexcept {
        try {
            callback();
        } catch (const std::exception& error) {
            report_throw(lock_name, error.what());
        } catch (...) {
            report_throw(lock_name, "an exception that is no std::exception");
        }
    }

private:
    /// Delivers the next event.
    void run() noexcept override;
    void report_throw(std::string_view lock_name, const char* what) noexcept;

    const Observer observer_;
    const Inbox post_;
    const Complain complain_;
    const ThreadPool thread_pool_{};

    // Events have a queue of their own, or a loss callback would wait behind them all.
    std::mutex events_mutex_;
    std::deque<Event> events_;
    bool delivering_ = false;
    bool warned_ = false;
};

}  // namespace redlock::detail
