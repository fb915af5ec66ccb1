#pragma once

#include <memory>

#include <redlock/detail/export.hpp>
#include <redlock/event.hpp>

// Link `redlock::prometheus` to use this header. docs/operating.md lists the metrics.

namespace prometheus {
class Registry;
}

namespace redlock {

/// An observer for `ClientOptions` that keeps the `redis_lock_*` metrics in `registry`, and then
/// passes each event on to `next`, if there is one.
///
/// Any number of clients may feed one registry, through copies of one observer or through one
/// each; their figures add up. Throws `invalid_argument` if `registry` is null.
[[nodiscard]] REDLOCK_API Observer
prometheus_observer(std::shared_ptr<prometheus::Registry> registry, Observer next = {});

}  // namespace redlock
