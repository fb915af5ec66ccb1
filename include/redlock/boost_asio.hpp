#pragma once

// Locks for programs on Boost.Asio, from Boost 1.74, with any completion token. The operations are
// described in <redlock/detail/asio_operations.hpp>. <redlock/asio.hpp> is the same for standalone
// Asio, and one source file can include only one of the two.

#ifdef REDLOCK_ASIO_FLAVOUR
#error "Include either <redlock/asio.hpp> or <redlock/boost_asio.hpp>, not both."
#endif
#define REDLOCK_ASIO_FLAVOUR boost_asio

// Boost 1.74 needs <utility> in C++20, and does not include it.
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/query.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/version.hpp>
#if __has_include(<boost/asio/associated_cancellation_slot.hpp>)
#include <boost/asio/associated_cancellation_slot.hpp>
#define REDLOCK_ASIO_CANCELS
#endif
#if __has_include(<boost/asio/cancel_after.hpp>)
#include <boost/asio/cancel_after.hpp>
#include <boost/asio/cancel_at.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/use_future.hpp>
#define REDLOCK_ASIO_TIMED_TOKENS
#endif

#include <redlock/redlock.hpp>

namespace redlock {
namespace detail::boost_asio {

namespace net = ::boost::asio;
using ErrorCode = boost::system::error_code;

#if BOOST_VERSION >= 107700
/// Boost keeps a standard code inside its own, and compares that with `Errc`.
inline ErrorCode converted(std::error_code error) { return error ? ErrorCode{error} : ErrorCode{}; }
#else
/// An older Boost knows only its own codes, so `Errc` needs a category there too.
class Category final : public boost::system::error_category {
public:
    static const Category& instance() {
        static const Category category;
        return category;
    }
    const char* name() const noexcept override { return "redlock"; }
    std::string message(int code) const override { return redlock::error_category().message(code); }

private:
    // With an id, the copies in several shared libraries are equal.
    Category() : boost::system::error_category{0x7265'646c'6f63'6b31} {}
};

inline ErrorCode converted(std::error_code error) {
    if (!error) return {};
    if (error.category() == redlock::error_category()) return {error.value(), Category::instance()};
    return {error.value(), boost::system::generic_category()};
}
#endif

}  // namespace detail::boost_asio

#if BOOST_VERSION < 107700
inline bool operator==(const boost::system::error_code& error, Errc code) {
    return error == detail::boost_asio::converted(code);
}
inline bool operator!=(const boost::system::error_code& error, Errc code) {
    return !(error == code);
}
#endif

}  // namespace redlock

#include <redlock/detail/asio_operations.hpp>
