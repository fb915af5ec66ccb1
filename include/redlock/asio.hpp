#pragma once

// Locks for programs on standalone Asio 1.18 or later, with any completion token. The operations
// are described in <redlock/detail/asio_operations.hpp>. <redlock/boost_asio.hpp> is the same for
// Boost.Asio, and one source file can include only one of the two.

#ifdef REDLOCK_ASIO_FLAVOUR
#error "Include either <redlock/asio.hpp> or <redlock/boost_asio.hpp>, not both."
#endif
#define REDLOCK_ASIO_FLAVOUR standalone_asio

#include <asio/any_io_executor.hpp>
#include <asio/associated_allocator.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/bind_executor.hpp>
#include <asio/dispatch.hpp>
#include <asio/error.hpp>
#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/query.hpp>
#include <asio/strand.hpp>
#include <asio/system_executor.hpp>
#include <asio/thread_pool.hpp>
#if __has_include(<asio/associated_cancellation_slot.hpp>)
#include <asio/associated_cancellation_slot.hpp>
#define REDLOCK_ASIO_CANCELS
#endif
#if __has_include(<asio/cancel_after.hpp>)
#include <asio/cancel_after.hpp>
#include <asio/cancel_at.hpp>
#include <asio/deferred.hpp>
#include <asio/use_future.hpp>
#define REDLOCK_ASIO_TIMED_TOKENS
#endif

#include <redlock/redlock.hpp>

namespace redlock::detail::standalone_asio {

namespace net = ::asio;
using ErrorCode = std::error_code;

inline ErrorCode converted(std::error_code error) { return error; }

}  // namespace redlock::detail::standalone_asio

#include <redlock/detail/asio_operations.hpp>
