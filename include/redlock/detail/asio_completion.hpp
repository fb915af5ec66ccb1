#pragma once

// How a result gets from the client's threads to an Asio handler. <redlock/asio.hpp> or
// <redlock/boost_asio.hpp> has named the flavour, its namespace `net` and its `ErrorCode`.

#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <unordered_set>
#include <utility>

#include <redlock/detail/asio_executors.hpp>

namespace redlock::detail::REDLOCK_ASIO_FLAVOUR {

/// An operation whose handler has not been posted yet.
struct Outstanding {
    virtual ~Outstanding() = default;
    /// Destroys the handler without calling it.
    virtual void abandon() = 0;
};

/// Knows the outstanding operations of an execution context, and abandons them when that shuts
/// down. So nothing is posted to a context that is gone.
class Service final : public net::execution_context::service {
public:
    /// Operations share it, since one may end while the service is being destroyed.
    struct Register {
        std::mutex mutex;
        std::unordered_set<std::shared_ptr<Outstanding>> operations;
        bool closed = false;
    };

    static inline net::execution_context::id id;

    explicit Service(net::execution_context& context) : service{context} {}

    template <class Executor>
    static std::shared_ptr<Register> register_of(const Executor& executor) {
        if constexpr (!net::execution::is_executor<Executor>::value) {
            return in(executor.context());
        } else {
            return in(net::query(executor, net::execution::context));
        }
    }

private:
    static std::shared_ptr<Register> in(net::execution_context& context) {
        return net::use_service<Service>(context).register_;
    }

    void shutdown() override {
        std::unique_lock lock{register_->mutex};
        register_->closed = true;
        const auto operations = std::exchange(register_->operations, {});
        lock.unlock();
        for (const auto& operation : operations) operation->abandon();
    }

    const std::shared_ptr<Register> register_ = std::make_shared<Register>();
};

/// A lease is taken out of its result only as the handler starts, since a job's run begins then.
inline Lease for_handler(AcquireResult result) { return result.get(); }
template <class Result>
Result for_handler(Result result) {
    return result;
}

/// A handler with its results, on its way through its executor. Only a pointer to it moves: a
/// handler that was moved from may still own the user's objects, which must not end on the I/O
/// thread.
template <class Handler, class... Results>
struct Invocation {
    using allocator_type = net::associated_allocator_t<Handler>;
    allocator_type get_allocator() const noexcept { return allocator; }

    void operator()() {
#ifdef REDLOCK_ASIO_CANCELS
        net::get_associated_cancellation_slot(*handler).clear();
#endif
        std::apply([this](auto&... each) { std::move (*handler)(for_handler(std::move(each))...); },
                   results);
    }

    allocator_type allocator;
    std::unique_ptr<Handler> handler;
    std::tuple<Results...> results;
};

/// One operation. It counts as work of the handler's executor until it completes. Thread-safe.
template <class Handler>
class Operation final : public Outstanding,
                        public std::enable_shared_from_this<Operation<Handler>> {
public:
    /// `on_cancel` gets the operation when the handler's cancellation slot is signalled. With
    /// `undoable`, that may also be a cancellation which must leave no trace.
    template <class OnCancel>
    static std::shared_ptr<Operation> start(Handler handler, [[maybe_unused]] bool undoable,
                                            [[maybe_unused]] OnCancel on_cancel) {
        auto operation = std::make_shared<Operation>(std::move(handler));
#ifdef REDLOCK_ASIO_CANCELS
        auto slot = net::get_associated_cancellation_slot(*operation->waiting_->handler);
        if (slot.is_connected()) {
            slot.assign([alive = std::weak_ptr{operation}, undoable,
                         on_cancel](net::cancellation_type type) {
                if (!undoable) type &= ~net::cancellation_type::total;
                const auto self = alive.lock();
                if (self && type != net::cancellation_type::none) on_cancel(*self);
            });
        }
#endif
        std::unique_lock lock{operation->register_->mutex};
        const bool closed = operation->register_->closed;
        if (!closed) operation->register_->operations.insert(operation);
        lock.unlock();
        if (closed) operation->abandon();
        return operation;
    }

    explicit Operation(Handler handler)
        : waiting_{std::in_place, std::move(handler)},
          register_{Service::register_of(io_executor(waiting_->work.get_executor()))} {}

    /// Only the first call counts. The handler never runs from within it.
    template <class... Results>
    void complete(Results... results) {
        {
            // Under the lock, so that a context which is shutting down waits for this.
            const std::lock_guard lock{mutex_};
            if (!waiting_) return;
            post_to(
                waiting_->work.get_executor(),
                Invocation<Handler, Results...>{net::get_associated_allocator(*waiting_->handler),
                                                std::move(waiting_->handler),
                                                {std::move(results)...}});
            waiting_.reset();
        }
        const std::lock_guard lock{register_->mutex};
        register_->operations.erase(this->shared_from_this());
    }

    /// Gives the operation a wait for `cancel_wait` to end.
    void keep(PendingAcquire wait) {
        const std::lock_guard lock{mutex_};
        if (waiting_) wait_ = std::move(wait);
    }
    void cancel_wait() {
        const std::lock_guard lock{mutex_};
        wait_.cancel();
    }

    // The handler is destroyed after unlocking: it may own a lease whose release completes this.
    void abandon() override {
        std::unique_lock lock{mutex_};
        const std::optional<Waiting> unused = std::move(waiting_);
        waiting_.reset();
        const PendingAcquire cancelled = std::move(wait_);
        lock.unlock();
    }

private:
    struct Waiting {
        explicit Waiting(Handler&& given)
            : work{executor_of(given)}, handler{std::make_unique<Handler>(std::move(given))} {}

        net::executor_work_guard<ExecutorOf<Handler>> work;
        std::unique_ptr<Handler> handler;
    };

    std::mutex mutex_;
    std::optional<Waiting> waiting_;
    PendingAcquire wait_;
    const std::shared_ptr<Service::Register> register_;
};

}  // namespace redlock::detail::REDLOCK_ASIO_FLAVOUR
