#pragma once

// Where an Asio handler runs. Asio's own operations have an I/O object with an executor to fall
// back on. A lock has none, so all is derived from the handler.

#include <type_traits>
#include <utility>

namespace redlock::detail::REDLOCK_ASIO_FLAVOUR {

// The default is named, because from Asio 1.37 it would be to run on the client's thread.
template <class Handler>
using ExecutorOf = net::associated_executor_t<Handler, net::system_executor>;

template <class Handler>
ExecutorOf<Handler> executor_of(const Handler& handler) {
    return net::get_associated_executor(handler, net::system_executor{});
}

template <class Executor>
constexpr bool has_context = !net::execution::is_executor<Executor>::value ||
                             net::can_query<const Executor&, net::execution::context_t>::value;

/// True for the executor of an `any_completion_handler`.
template <class Executor, class = void>
constexpr bool hides_its_type = false;
template <class Executor>
constexpr bool hides_its_type<
    Executor, std::void_t<decltype(std::declval<const Executor&>().template target<void>())>> =
    true;

template <class... Candidates, class Executor>
net::any_io_executor uncovered(const Executor& executor) {
    // Not the plain system executor, which stands for a handler that may run on any thread.
    net::any_io_executor found =
        net::require(net::system_executor{}, net::execution::blocking.never);
    const auto take = [&found](const auto* target) {
        if (target != nullptr) found = *target;
    };
    (take(executor.template target<Candidates>()), ...);
    return found;
}

/// An executor that has a context and can queue work: the handler's own, wherever that is known.
template <class Executor>
auto io_executor(const Executor& executor) {
    if constexpr (has_context<Executor>) {
        return executor;
    } else if constexpr (hides_its_type<Executor>) {
        using Any = net::any_io_executor;
        using Loop = net::io_context::executor_type;
        using Pool = net::thread_pool::executor_type;
        return uncovered<Any, Loop, Pool, net::strand<Any>, net::strand<Loop>, net::strand<Pool>,
                         net::system_executor>(executor);
    } else {
        return net::system_executor{};
    }
}

/// `post`, also for an executor that can only run work on the spot.
template <class Executor, class Work>
void post_to(const Executor& executor, Work work) {
    if constexpr (has_context<Executor>) {
        net::post(executor, std::move(work));
    } else {
        net::post(io_executor(executor), net::bind_executor(executor, std::move(work)));
    }
}

}  // namespace redlock::detail::REDLOCK_ASIO_FLAVOUR
