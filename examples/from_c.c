// Takes a lock from C, and finds it busy the second time.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <redlock/redlock.h>

static int sell(const redlock_lock* lock) {
    redlock_lease* lease = NULL;
    int code = redlock_acquire(lock, 10000, &lease);
    if (code != 0) return code;
    printf("locked with token %" PRIu64 "\n", redlock_lease_token(lease));

    redlock_lease* second = NULL;
    if (redlock_acquire(lock, 100, &second) != 0) printf("again: %s\n", redlock_last_error());
    redlock_lease_free(second);

    code = redlock_lease_release(lease);
    if (code == 0) puts("held to the end");
    redlock_lease_free(lease);
    return code;
}

int main(void) {
    const char* url = getenv("REDLOCK_URL");
    redlock_options* options = NULL;
    redlock_client* client = NULL;
    redlock_lock* lock = NULL;

    const int failed = redlock_options_new(&options) ||
                       redlock_options_set_text(options, "key_prefix", "redlock-example:") ||
                       redlock_client_new(url ? url : "redis://127.0.0.1:6379", options, &client) ||
                       redlock_mutex_new(client, "sku:42", NULL, &lock) || sell(lock);
    if (failed) fprintf(stderr, "error: %s\n", redlock_last_error());

    redlock_lock_free(lock);
    redlock_client_free(client);
    redlock_options_free(options);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
