#ifndef REDLOCK_REDLOCK_H
#define REDLOCK_REDLOCK_H

/* The C99 interface. Locks, limits and options are those of the C++ one.
 *
 * A call that returns `int` gives 0 or a code, and `redlock_last_error()` then has the message.
 * After a failure, the handle that it was to give is NULL. Times are in milliseconds. Strings are
 * copied. Handles may be freed in any order, and freeing NULL does nothing. Threads may share a
 * handle in calls that take it as const. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct redlock_options redlock_options;
typedef struct redlock_client redlock_client;
typedef struct redlock_pool redlock_pool;
typedef struct redlock_lock redlock_lock;
typedef struct redlock_lease redlock_lease;
typedef struct redlock_pending redlock_pending;

/* The positive codes are those of `redlock::Errc`. Later releases may add more of either sign. */
enum {
    REDLOCK_OK = 0,
    REDLOCK_BUSY = -1,        /* The lock stayed taken for the whole wait. */
    REDLOCK_WORK_FAILED = -2, /* A job's function did not return 0. */
    REDLOCK_NO_MEMORY = -3,
    REDLOCK_SYSTEM = -4, /* The system refused something else, such as a thread. */
    REDLOCK_INVALID_ARGUMENT = 1,
    REDLOCK_UNAVAILABLE = 2,
    REDLOCK_AUTH = 3,
    REDLOCK_TLS_FAILED = 4,
    REDLOCK_PROTOCOL = 5,
    REDLOCK_MISCONFIGURED = 6,
    REDLOCK_SERVER = 7,
    REDLOCK_CONFLICT = 8,
    REDLOCK_DEADLOCK = 9,
    REDLOCK_LOST = 10,
    REDLOCK_CANCELLED = 11,
    REDLOCK_FORKED = 12
};
enum { REDLOCK_WAIT_QUEUE, REDLOCK_WAIT_BACKOFF, REDLOCK_WAIT_RETRY };
enum { REDLOCK_ON_CRASH_SKIP, REDLOCK_ON_CRASH_RETRY };
enum { REDLOCK_JOB_RAN, REDLOCK_JOB_DONE, REDLOCK_JOB_RUNNING };
enum { REDLOCK_LOG_DEBUG, REDLOCK_LOG_INFO, REDLOCK_LOG_WARNING, REDLOCK_LOG_ERROR };

/* A wait without a limit. */
#define REDLOCK_FOREVER INT64_MAX

/* The message of this thread's latest failure. It is valid until the next one, and never NULL. */
const char* redlock_last_error(void);
const char* redlock_version(void);

/* Options for a client, a lock or a pool; NULL in their place means the defaults. A name is that of
 * the C++ field, such as "lease" or "key_prefix". Nested ones are "user", "password",
 * "sentinel_user", "sentinel_password", and "tls_" with a field of `TlsOptions`. Times, flags (0 or
 * 1) and enums are numbers. The call that is given the options refuses any that it does not know.
 */
int redlock_options_new(redlock_options** options);
int redlock_options_set_number(redlock_options* options, const char* name, int64_t value);
int redlock_options_set_text(redlock_options* options, const char* name, const char* value);
/* A client calls `log` on its callback thread with each event from `least_level` up, until it and
 * all its locks, leases and waits are gone. Without one, warnings go to standard error. */
int redlock_options_set_log(redlock_options* options, int least_level,
                            void (*log)(void* context, int level, const char* line), void* context);
void redlock_options_free(redlock_options* options);

/* Making a client or a lock does no I/O. */
int redlock_client_new(const char* url, const redlock_options* options, redlock_client** client);
int redlock_quorum_new(const char* const* urls, size_t count, const redlock_options* options,
                       redlock_client** client);
int redlock_client_ping(const redlock_client* client);
/* Ends every wait with REDLOCK_CANCELLED, and refuses new ones. */
int redlock_client_close(const redlock_client* client);
void redlock_client_free(redlock_client* client);

int redlock_mutex_new(const redlock_client* client, const char* name,
                      const redlock_options* options, redlock_lock** lock);
/* The two sides of a shared mutex. */
int redlock_writer_new(const redlock_client* client, const char* name,
                       const redlock_options* options, redlock_lock** lock);
int redlock_reader_new(const redlock_client* client, const char* name,
                       const redlock_options* options, redlock_lock** lock);
int redlock_multi_mutex_new(const redlock_client* client, const char* const* names, size_t count,
                            const redlock_options* options, redlock_lock** lock);
/* Each lease takes `weight` of the permits. */
int redlock_semaphore_new(const redlock_client* client, const char* name, size_t permits,
                          size_t weight, const redlock_options* options, redlock_lock** lock);
/* The stripe that has `key`. */
int redlock_stripe_new(const redlock_client* client, const char* name, size_t stripes,
                       const char* key, const redlock_options* options, redlock_lock** lock);
int redlock_once_per_period_new(const redlock_client* client, const char* name, int64_t period_ms,
                                int on_crash, const redlock_options* options, redlock_lock** job);
int redlock_once_for_new(const redlock_client* client, const char* name, int64_t memory_ms,
                         int on_crash, const redlock_options* options, redlock_lock** job);
void redlock_lock_free(redlock_lock* lock);

/* A pool takes its own options and those of a lock. */
int redlock_pool_new(const redlock_client* client, const redlock_options* options,
                     redlock_pool** pool);
int redlock_pool_mutex_new(const redlock_pool* pool, const char* name, redlock_lock** lock);
void redlock_pool_free(redlock_pool* pool);

/* Gives a lease, which renews itself, or REDLOCK_BUSY. A wait of 0 is one attempt. */
int redlock_acquire(const redlock_lock* lock, int64_t wait_ms, redlock_lease** lease);

/* Returns at once. If it returns 0, `done` runs exactly once, on the client's callback thread, with
 * what `redlock_acquire` would have given. It owns the lease, and can read `redlock_last_error()`.
 */
int redlock_async_acquire(const redlock_lock* lock, int64_t wait_ms,
                          void (*done)(void* context, int code, redlock_lease* lease),
                          void* context, redlock_pending** pending);
/* Unless `done` has started, it gets REDLOCK_CANCELLED and nothing is held. It does not block. */
int redlock_pending_cancel(const redlock_pending* pending);
/* Cancels too. */
void redlock_pending_free(redlock_pending* pending);

/* Calls `work` on this thread if the job is still to do, and sets `outcome` to a REDLOCK_JOB_
 * value. While another runs the job, this waits as a standby. Unless `work` returns 0, the job is
 * still to do. The lease is lent for the call. Gives REDLOCK_LOST if it was not held to the end. */
int redlock_job_run(const redlock_lock* job, int64_t wait_ms,
                    int (*work)(void* context, const redlock_lease* lease), void* context,
                    int* outcome);

/* The fencing token; 0 for NULL. */
uint64_t redlock_lease_token(const redlock_lease* lease);
/* 0 while the lock can be relied on, and REDLOCK_LOST from then on. It does no I/O. */
int redlock_lease_check(const redlock_lease* lease);
/* Makes the lease last at least so long from now. */
int redlock_lease_extend(const redlock_lease* lease, int64_t duration_ms);
/* Calls `lost` once, on the client's callback thread, if the lease is lost. Releasing or freeing
 * the lease waits for a call that is running, and none starts later. */
int redlock_lease_on_lost(const redlock_lease* lease, void (*lost)(void* context), void* context);
/* Gives REDLOCK_LOST unless the lock was held until now. The lease must still be freed. */
int redlock_lease_release(redlock_lease* lease);
/* Releases too. */
void redlock_lease_free(redlock_lease* lease);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
