#include <redlock/redlock.h>

#include <array>
#include <cstdio>
#include <limits>
#include <map>
#include <mutex>
#include <variant>

#include "binding.hpp"

struct redlock_options {
    using Value = std::variant<std::int64_t, std::string>;
    std::map<std::string, Value> values;
    redlock::Observer log;
};

struct redlock_client {
    redlock::Client client;
};

struct redlock_pool {
    redlock::LockPool pool;
};

struct redlock_lock {
    redlock::Acquirable source;
    std::variant<std::monostate, redlock::OncePerPeriod, redlock::OnceFor> job{};
};

struct redlock_lease {
    redlock::Lease owned;
    const redlock::Lease* lent = nullptr;  // A job's run, in place of `owned`.

    const redlock::Lease& get() const { return lent != nullptr ? *lent : owned; }
};

struct redlock_pending {
    redlock::PendingAcquire wait;
};

namespace {

using namespace redlock;
using std::chrono::milliseconds;

static_assert(REDLOCK_INVALID_ARGUMENT == static_cast<int>(Errc::invalid_argument) &&
              REDLOCK_FORKED == static_cast<int>(Errc::forked) &&
              REDLOCK_WAIT_RETRY == static_cast<int>(Wait::retry) &&
              REDLOCK_ON_CRASH_RETRY == static_cast<int>(OnCrash::retry) &&
              REDLOCK_JOB_RUNNING == static_cast<int>(JobOutcome::running) &&
              REDLOCK_LOG_ERROR == static_cast<int>(binding::Level::error));

// Of a fixed size, so that it can tell of a lack of memory.
thread_local std::array<char, 2048> last_error{};

/// A failure that is no exception in C++.
struct Refusal {
    int code;
    const char* message;
};

int fail(int code, const char* message) noexcept {
    std::snprintf(last_error.data(), last_error.size(), "%s", message);
    return code;
}

/// Turns exceptions into codes. There is no `catch (...)`, which would stop `pthread_cancel`.
template <class Call>
int guarded(const Call& call) {
    try {
        call();
        return REDLOCK_OK;
    } catch (const Refusal& refusal) {
        return fail(refusal.code, refusal.message);
    } catch (const Error& error) {
        return fail(error.code().value(), error.what());
    } catch (const std::bad_alloc&) {
        return fail(REDLOCK_NO_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return fail(REDLOCK_SYSTEM, error.what());
    }
}

[[noreturn]] void refuse(const std::string& why) { throw Error{Errc::invalid_argument, why}; }

template <class Pointer>
Pointer need(Pointer pointer, const char* what) {
    if (pointer == nullptr) refuse(std::string{what} + " is NULL");
    return pointer;
}

/// Makes a handle from what `make` returns.
template <class Handle, class Make>
int give(Handle** handle, const Make& make) {
    return guarded([&] {
        *need(handle, "the place for the result") = nullptr;
        *handle = new Handle{make()};
    });
}

template <class Number>
Number in_range(std::int64_t value, const std::string& what, Number most) {
    if (value < 0 || static_cast<std::uint64_t>(value) > static_cast<std::uint64_t>(most)) {
        refuse(what + " cannot be " + std::to_string(value));
    }
    return static_cast<Number>(value);
}

Timeout wait_of(std::int64_t wait_ms) {
    if (wait_ms < 0) refuse("the wait is negative; for no limit, give REDLOCK_FOREVER");
    return milliseconds{wait_ms};
}

std::vector<std::string> strings(const char* const* texts, std::size_t count, const char* what) {
    std::vector<std::string> all;
    for (std::size_t i = 0; i < count; ++i) all.emplace_back(need(need(texts, what)[i], what));
    return all;
}

template <class Field>
void assign(Field& field, const std::string& name, const redlock_options::Value& value) {
    constexpr bool is_text = std::is_same_v<Field, std::string>;
    const auto* given = std::get_if < is_text ? 1 : 0 > (&value);
    if (given == nullptr) refuse(name + (is_text ? " must be a text" : " must be a number"));
    if constexpr (is_text || std::is_same_v<Field, milliseconds>) {
        field = Field{*given};
    } else if constexpr (std::is_same_v<Field, Wait>) {
        field = in_range(*given, name, Wait::retry);
    } else {
        field = in_range(*given, name, std::numeric_limits<Field>::max());
    }
}

template <class Options = LockOptions>
Options read_options(const redlock_options* given) {
    Options options;
    if (given == nullptr) return options;
    for (const auto& entry : given->values) {
        binding::set_option(options, entry.first,
                            [&](auto& field) { assign(field, entry.first, entry.second); });
    }
    if constexpr (std::is_same_v<Options, ClientOptions>) {
        options.observer = given->log;
    } else if (given->log) {
        refuse("only a client takes a log callback");
    }
    return options;
}

const Client& client_of(const redlock_client* client) { return need(client, "the client")->client; }
const Acquirable& source_of(const redlock_lock* lock) { return need(lock, "the lock")->source; }
const Lease& lease_of(const redlock_lease* lease) { return need(lease, "the lease")->get(); }
const char* name_of(const char* name) { return need(name, "the name"); }

Lease granted(Lease lease) {
    if (lease.token() == 0) throw Refusal{REDLOCK_BUSY, "the lock stayed busy for the whole wait"};
    return lease;
}

template <class Job>
redlock_lock job_lock(const Job& job) {
    return {job, job};
}

}  // namespace

const char* redlock_last_error() { return last_error.data(); }
const char* redlock_version() { return version(); }

int redlock_options_new(redlock_options** options) {
    return give(options, [] { return redlock_options{}; });
}

int redlock_options_set_number(redlock_options* options, const char* name, int64_t value) {
    return guarded([&] { need(options, "the options' handle")->values[name_of(name)] = value; });
}

int redlock_options_set_text(redlock_options* options, const char* name, const char* value) {
    return guarded([&] {
        std::string text = need(value, "the value");
        need(options, "the options' handle")->values[name_of(name)] = std::move(text);
    });
}

int redlock_options_set_log(redlock_options* options, int least_level,
                            void (*log)(void*, int, const char*), void* context) {
    return guarded([&] {
        need(log, "the callback");
        const auto least = in_range(least_level, "the level", binding::Level::error);
        need(options, "the options' handle")->log = [=](const Event& event) {
            const binding::Level level = binding::level_of(event);
            if (level < least) return;
            log(context, static_cast<int>(level), to_string(event).c_str());
        };
    });
}

int redlock_client_new(const char* url, const redlock_options* options, redlock_client** client) {
    return give(client, [&] {
        return Client{need(url, "the URL"), read_options<ClientOptions>(options)};
    });
}

int redlock_quorum_new(const char* const* urls, size_t count, const redlock_options* options,
                       redlock_client** client) {
    return give(client, [&] {
        return Client::quorum(strings(urls, count, "a URL"), read_options<ClientOptions>(options));
    });
}

int redlock_client_ping(const redlock_client* client) {
    return guarded([&] { client_of(client).ping(); });
}

int redlock_client_close(const redlock_client* client) {
    return guarded([&] { client_of(client).close(); });
}

int redlock_mutex_new(const redlock_client* client, const char* name,
                      const redlock_options* options, redlock_lock** lock) {
    return give(lock,
                [&] { return client_of(client).mutex(name_of(name), read_options(options)); });
}

int redlock_writer_new(const redlock_client* client, const char* name,
                       const redlock_options* options, redlock_lock** lock) {
    return give(
        lock, [&] { return client_of(client).shared_mutex(name_of(name), read_options(options)); });
}

int redlock_reader_new(const redlock_client* client, const char* name,
                       const redlock_options* options, redlock_lock** lock) {
    return give(lock, [&] {
        return client_of(client).shared_mutex(name_of(name), read_options(options)).readers();
    });
}

int redlock_multi_mutex_new(const redlock_client* client, const char* const* names, size_t count,
                            const redlock_options* options, redlock_lock** lock) {
    return give(lock, [&] {
        return client_of(client).multi_mutex(strings(names, count, "a name"),
                                             read_options(options));
    });
}

int redlock_semaphore_new(const redlock_client* client, const char* name, size_t permits,
                          size_t weight, const redlock_options* options, redlock_lock** lock) {
    return give(lock, [&] {
        return client_of(client)
            .semaphore(name_of(name), permits, read_options(options))
            .weighted(weight);
    });
}

int redlock_stripe_new(const redlock_client* client, const char* name, size_t stripes,
                       const char* key, const redlock_options* options, redlock_lock** lock) {
    return give(lock, [&] {
        return client_of(client)
            .striped_mutex(name_of(name), stripes, read_options(options))
            .at(need(key, "the key"));
    });
}

int redlock_once_per_period_new(const redlock_client* client, const char* name, int64_t period_ms,
                                int on_crash, const redlock_options* options, redlock_lock** job) {
    return give(job, [&] {
        return job_lock(client_of(client).once_per_period(
            name_of(name), milliseconds{period_ms}, in_range(on_crash, "on_crash", OnCrash::retry),
            read_options(options)));
    });
}

int redlock_once_for_new(const redlock_client* client, const char* name, int64_t memory_ms,
                         int on_crash, const redlock_options* options, redlock_lock** job) {
    return give(job, [&] {
        return job_lock(client_of(client).once_for(name_of(name), milliseconds{memory_ms},
                                                   in_range(on_crash, "on_crash", OnCrash::retry),
                                                   read_options(options)));
    });
}

int redlock_pool_new(const redlock_client* client, const redlock_options* options,
                     redlock_pool** pool) {
    return give(pool, [&] { return client_of(client).pool(read_options<PoolOptions>(options)); });
}

int redlock_pool_mutex_new(const redlock_pool* pool, const char* name, redlock_lock** lock) {
    return give(lock, [&] { return need(pool, "the pool")->pool.mutex(name_of(name)); });
}

int redlock_acquire(const redlock_lock* lock, int64_t wait_ms, redlock_lease** lease) {
    return give(lease, [&] { return granted(source_of(lock).try_acquire_for(wait_of(wait_ms))); });
}

int redlock_async_acquire(const redlock_lock* lock, int64_t wait_ms,
                          void (*done)(void*, int, redlock_lease*), void* context,
                          redlock_pending** pending) {
    // The callback may free the handle, or the place for it, so it waits until that is written.
    std::shared_ptr<std::mutex> writing;
    std::unique_lock<std::mutex> until_written;
    return give(pending, [&] {
        need(done, "the callback");
        writing = std::make_shared<std::mutex>();
        until_written = std::unique_lock{*writing};
        return source_of(lock).async_acquire(wait_of(wait_ms), [=](AcquireResult result) {
            writing->lock();
            writing->unlock();
            redlock_lease* lease = nullptr;
            const int code = give(&lease, [&] { return granted(result.get()); });
            done(context, code, lease);
        });
    });
}

int redlock_pending_cancel(const redlock_pending* pending) {
    return guarded([&] { need(pending, "the wait's handle")->wait.cancel(); });
}

int redlock_job_run(const redlock_lock* job, int64_t wait_ms,
                    int (*work)(void*, const redlock_lease*), void* context, int* outcome) {
    return guarded([&] {
        need(work, "the function");
        need(outcome, "the place for the outcome");
        const auto call = [&](const Lease& lease) {
            const redlock_lease lent{{}, &lease};
            if (work(context, &lent) == 0) return;
            throw Refusal{REDLOCK_WORK_FAILED, "the job's function failed, so it is still to do"};
        };
        const auto run = [&](const auto& kind) -> JobOutcome {
            if constexpr (std::is_same_v<decltype(kind), const std::monostate&>) {
                refuse("the lock is not a job");
            } else {
                return kind.run(wait_of(wait_ms), call);
            }
        };
        *outcome = static_cast<int>(std::visit(run, need(job, "the job")->job));
    });
}

uint64_t redlock_lease_token(const redlock_lease* lease) {
    return lease != nullptr ? lease->get().token() : 0;
}

int redlock_lease_check(const redlock_lease* lease) {
    return guarded([&] { lease_of(lease).check(); });
}

int redlock_lease_extend(const redlock_lease* lease, int64_t duration_ms) {
    return guarded([&] {
        if (lease_of(lease).extend(milliseconds{duration_ms})) return;
        throw Refusal{REDLOCK_LOST, "the lease is not held: it was lost or released"};
    });
}

int redlock_lease_on_lost(const redlock_lease* lease, void (*lost)(void*), void* context) {
    return guarded([&] {
        need(lost, "the callback");
        lease_of(lease).on_lost([=] { lost(context); });
    });
}

int redlock_lease_release(redlock_lease* lease) {
    return guarded([&] {
        if (need(lease, "the lease")->owned.release() != ReleaseStatus::lost) return;
        throw Refusal{REDLOCK_LOST,
                      "the lock was lost before its work had ended, which may have overlapped "
                      "another holder's"};
    });
}

void redlock_options_free(redlock_options* options) { delete options; }
void redlock_client_free(redlock_client* client) { delete client; }
void redlock_lock_free(redlock_lock* lock) { delete lock; }
void redlock_pool_free(redlock_pool* pool) { delete pool; }
void redlock_pending_free(redlock_pending* pending) { delete pending; }
void redlock_lease_free(redlock_lease* lease) { delete lease; }
