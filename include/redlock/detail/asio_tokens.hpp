#pragma once

// Starts an operation with a completion token.
//
// `cancel_after` and `cancel_at` make a timer on the operation's executor, and a lock has none. A
// timer on any other context than the handler's could outlive that context, and then post to it. So
// these tokens are taken off, and put on again once the handler is known.

#include <utility>

#include <redlock/detail/asio_executors.hpp>

namespace redlock::detail::REDLOCK_ASIO_FLAVOUR {

template <class Signature, class Initiation, class Token, class... Arguments>
auto initiate(Initiation initiation, Token& token, Arguments&&... arguments) {
    return net::async_initiate<Token, Signature>(std::move(initiation), token,
                                                 std::forward<Arguments>(arguments)...);
}

#ifdef REDLOCK_ASIO_TIMED_TOKENS

template <class, class>
constexpr bool same_template = false;
template <template <class...> class Template, class... Some, class... Others>
constexpr bool same_template<Template<Some...>, Template<Others...>> = true;

/// The executor of `use_future` has a type of its own, but passes all work to the system executor.
template <class Handler, class Signature>
constexpr bool fulfils_a_future =
    same_template<ExecutorOf<Handler>,
                  ExecutorOf<typename net::async_result<net::use_future_t<>,
                                                        Signature>::completion_handler_type>>;

template <class Initiation>
struct WithExecutor : Initiation {
    using executor_type = net::any_io_executor;
    executor_type get_executor() const noexcept { return executor; }

    executor_type executor;
};

/// Runs `initiation` under `partial`, which is a `cancel_after` or `cancel_at` without its token.
template <class Signature, class Initiation, class Partial>
struct Timed {
    template <class Handler, class... Arguments>
    void operator()(Handler handler, Arguments... arguments) const {
        const net::any_io_executor executor = io_executor(executor_of(handler));
        const auto start = [&](auto placed) {
            auto token = partial(std::move(placed));
            net::async_initiate<decltype(token), Signature>(
                WithExecutor<Initiation>{initiation, executor}, token, std::move(arguments)...);
        };
        if (!fulfils_a_future<Handler, Signature> && !executor.target<net::system_executor>()) {
            return start(std::move(handler));
        }
        // The system executor has many threads, on which the timer would race with the result. A
        // new strand on it is free, so this runs before `dispatch` returns.
        const auto strand = net::make_strand(net::system_executor{});
        net::dispatch(strand, [&] { start(net::bind_executor(strand, std::move(handler))); });
    }

    Initiation initiation;
    Partial partial;
};

template <class Signature, class Initiation, class Partial, class Token, class... Arguments>
auto initiate_timed(Initiation initiation, Partial partial, Token token, Arguments&&... arguments) {
    return initiate<Signature>(Timed<Signature, Initiation, Partial>{initiation, partial}, token,
                               std::forward<Arguments>(arguments)...);
}

template <class Signature, class Initiation, class Token, class... Clock, class... Arguments>
auto initiate(Initiation initiation, net::cancel_after_t<Token, Clock...>& token,
              Arguments&&... arguments) {
    return initiate_timed<Signature>(
        initiation, net::partial_cancel_after<Clock...>{token.timeout_, token.cancel_type_},
        std::move(token.token_), std::forward<Arguments>(arguments)...);
}

template <class Signature, class Initiation, class Token, class... Clock, class... Arguments>
auto initiate(Initiation initiation, net::cancel_at_t<Token, Clock...>& token,
              Arguments&&... arguments) {
    return initiate_timed<Signature>(
        initiation, net::partial_cancel_at<Clock...>{token.expiry_, token.cancel_type_},
        std::move(token.token_), std::forward<Arguments>(arguments)...);
}

template <class Signature, class Initiation, class... Clock, class... Arguments>
auto initiate(Initiation initiation, net::partial_cancel_after<Clock...>& partial,
              Arguments&&... arguments) {
    return initiate_timed<Signature>(initiation, partial, net::deferred,
                                     std::forward<Arguments>(arguments)...);
}

template <class Signature, class Initiation, class... Clock, class... Arguments>
auto initiate(Initiation initiation, net::partial_cancel_at<Clock...>& partial,
              Arguments&&... arguments) {
    return initiate_timed<Signature>(initiation, partial, net::deferred,
                                     std::forward<Arguments>(arguments)...);
}

#endif

}  // namespace redlock::detail::REDLOCK_ASIO_FLAVOUR
