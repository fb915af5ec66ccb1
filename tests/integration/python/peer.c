// usage: peer URL NAME LEDGER TURNS
// Each turn takes the mutex, notes that in the ledger, and holds on until standard input ends.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <redlock/redlock.h>

static void check(int code) {
    if (code == 0) return;
    fprintf(stderr, "%s\n", redlock_last_error());
    exit(EXIT_FAILURE);
}

int main(int count, char** words) {
    FILE* ledger = count == 5 ? fopen(words[3], "a") : NULL;
    if (ledger == NULL) return EXIT_FAILURE;
    setbuf(ledger, NULL);
    redlock_client* client = NULL;
    redlock_lock* lock = NULL;
    check(redlock_client_new(words[1], NULL, &client));
    check(redlock_mutex_new(client, words[2], NULL, &lock));
    for (int turns = atoi(words[4]); turns > 0; --turns) {
        redlock_lease* lease = NULL;
        check(redlock_acquire(lock, REDLOCK_FOREVER, &lease));
        fprintf(ledger, "in c %" PRIu64 "\n", redlock_lease_token(lease));
        getchar();
        fputs("out c\n", ledger);
        check(redlock_lease_release(lease));
        redlock_lease_free(lease);
    }
    redlock_lock_free(lock);
    redlock_client_free(client);
    return fclose(ledger);
}
