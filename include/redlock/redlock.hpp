#pragma once

// The whole C++17 API. <redlock/cxx20.hpp> adds stop tokens and coroutines.

#include <redlock/async.hpp>
#include <redlock/client.hpp>
#include <redlock/election.hpp>
#include <redlock/error.hpp>
#include <redlock/event.hpp>
#include <redlock/inspection.hpp>
#include <redlock/lease.hpp>
#include <redlock/mutex.hpp>
#include <redlock/once_per_period.hpp>
#include <redlock/options.hpp>
#include <redlock/pool.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>
#include <redlock/striped_mutex.hpp>
#include <redlock/version.hpp>
#include <redlock/watch.hpp>
#include <redlock/with_lock.hpp>
