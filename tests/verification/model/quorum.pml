/*
 * The quorum protocol, with three servers and two clients that want one lock.
 *
 * Requests and replies may be lost, repeated or delayed, clients retry, and servers restart empty,
 * all without limit. Asserted: no two leases are valid at once, and a later grant has the higher
 * token. Each WITHOUT_ switch takes one rule out, and must make the assertion fail.
 *
 * Four abstractions keep the endless runs finite:
 *
 * Roles. A violation is a grant that overlaps an earlier one or does not outnumber it. EARLY plays
 * the earlier grant and LATE the other, so only EARLY needs to renew.
 *
 * Time. A client's deadline is one lease after it sent a request. A key lasts a lease from its
 * write, and the guard at least a lease from a restart, so each outlasts the deadlines that were
 * running at that moment. The model keeps only that set, and allows every other timing.
 *
 * Tokens. A counter is high once it has reached an arbitrary mark. If EARLY was granted a token
 * at the mark or above, LATE's must be above it.
 *
 * Owner ids. A key under an id that was given up can only refuse a request, which looks like
 * losing that request. So such keys, and the delayed requests that make and delete them, drop out.
 * Without fresh ids they stay, and a delayed release may arrive at any time.
 */

#define N 3
#define MAJORITY 2
#define EVERY_SERVER 7
#define BIT(i) (1 << (i))
#define HAS(set, i) (((set) >> (i)) & 1)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2))

#define EARLY 0
#define LATE 1
#define NOBODY 2

/* The bits in a set of deadlines: one for each client's lease, and one for a renewal under way. */
#define RENEWAL 2

#define IDLE 0
#define ACQUIRING 1
#define RAISING 2 /* The second round. */
#define HOLDING 3
#define RENEWING 4

typedef Server {
    unsigned owner : 2 = NOBODY;
    unsigned key_outlasts : 3;
    unsigned guard_outlasts : 3;
    bool high
}

typedef Client {
    unsigned phase : 3;
    unsigned agreed : 3;    /* The servers that have said yes in this round. */
    unsigned voters : 3;    /* The servers whose yes counts. */
    unsigned low_values : 2 /* How many granted values fall short of the mark. */
}

Server servers[N];
Client clients[2];
bool any_restart;
bool mark_granted;
hidden byte i, overlap, token_fell;

#ifndef FORBIDDEN
#define FORBIDDEN (overlap || token_fell)
#endif

#define client clients[c]
#define server servers[s]
#define IS(who, what) (clients[who].phase == what)
#define RUNNING_DEADLINES \
    (!IS(EARLY, IDLE) << EARLY | !IS(LATE, IDLE) << LATE | IS(EARLY, RENEWING) << RENEWAL)

/* The token is the (N - MAJORITY + 1)-th lowest granted value. */
#define TOKEN_IS_HIGH (client.low_values <= N - MAJORITY)

#ifdef WITHOUT_GUARD
#define MAY_BE_OLD true
#else
#define MAY_BE_OLD (server.guard_outlasts == 0)
#endif

/* The exception for a fresh set. Once a server has restarted, only the operator can tell whether
 * it is safe, so the proof assumes that it is not used again. */
#ifdef WITHOUT_SPACED_RESTARTS
#define ALL_YOUNG (client.agreed == EVERY_SERVER && client.voters == 0)
#else
#define ALL_YOUNG (client.agreed == EVERY_SERVER && client.voters == 0 && !any_restart)
#endif

#if defined(WITHOUT_SECOND_ROUND)
#define ONE_ROUND_IS_ENOUGH true
#elif defined(WITHOUT_SECOND_ROUND_IF_ALL_GRANT)
#define ONE_ROUND_IS_ENOUGH (client.agreed == EVERY_SERVER)
#else
#define ONE_ROUND_IS_ENOUGH (client.voters == EVERY_SERVER || ALL_YOUNG)
#endif

inline write_key(c, s) {
    server.owner = c;
    server.key_outlasts = RUNNING_DEADLINES
}

inline delete_key(at) {
    servers[at].owner = NOBODY;
    servers[at].key_outlasts = 0
}

inline begin(c, next_phase, counted) {
    client.phase = next_phase;
    client.voters = counted;
    client.agreed = 0
}

/* What a client decides. */

inline hold(c) {
    overlap = clients[1 - c].phase >= HOLDING;
    token_fell = c == LATE && mark_granted && !TOKEN_IS_HIGH;
    assert(!FORBIDDEN);
    mark_granted = mark_granted || (c == EARLY && TOKEN_IS_HIGH);
    client.low_values = 0;
    begin(c, HOLDING, 0)
}

inline end_first_round(c) {
    if
    :: ONE_ROUND_IS_ENOUGH -> hold(c)
#ifdef WITHOUT_GUARD_IN_SECOND_ROUND
    :: else -> begin(c, RAISING, EVERY_SERVER)
#else
    :: else -> begin(c, RAISING, client.voters)
#endif
    fi
}

/* The renewal's deadline becomes the lease's. */
#define RENEWED(set) (set & BIT(LATE) | HAS(set, RENEWAL) << EARLY)

inline end_renewal(c) {
    for (i : 0 .. N - 1) {
        servers[i].key_outlasts = RENEWED(servers[i].key_outlasts);
        servers[i].guard_outlasts = RENEWED(servers[i].guard_outlasts)
    }
    begin(c, HOLDING, 0)
}

/* A failed attempt, a release, a crash and a passed deadline all come to this. */
inline give_up(c) {
    for (i : 0 .. N - 1) {
        servers[i].key_outlasts = servers[i].key_outlasts & (c == LATE -> ~BIT(LATE) : BIT(LATE));
        servers[i].guard_outlasts =
            servers[i].guard_outlasts & (c == LATE -> ~BIT(LATE) : BIT(LATE));
#ifndef WITHOUT_FRESH_OWNER_ID
        if
        :: servers[i].owner == c -> delete_key(i)
        :: else
        fi
#endif
    }
    client.low_values = 0;
    begin(c, IDLE, 0)
}

/* What happens at a server. */

inline grant(c, s) {
    write_key(c, s);
    if
    :: skip /* The reply is lost. */
    :: client.agreed = client.agreed | BIT(s);
       if
       :: MAY_BE_OLD -> client.voters = client.voters | BIT(s)
       :: skip
       fi;
       /* LATE's value is surely above the mark only if the counter had already reached it. */
       if
       :: c == EARLY -> server.high = true
       :: !server.high -> client.low_values++
       :: c == LATE && server.high
       fi
    fi
}

inline confirm(c, s) {
    client.agreed = client.agreed | client.voters & BIT(s)
}

inline restart(s) {
    delete_key(s);
    server.guard_outlasts = RUNNING_DEADLINES;
    any_restart = true;
    /* The clocks agree to within the outage, so this one has passed every counter. */
    server.high = servers[0].high || servers[1].high || servers[2].high;
#ifndef WITHOUT_RENEWAL_CUTOFF
    /* A renewal does not count a server that started after it was sent. */
    clients[EARLY].voters = clients[EARLY].voters & ~(IS(EARLY, RENEWING) << s)
#endif
}

inline steps_of(c) {
    if
    :: d_step { IS(c, IDLE) -> begin(c, ACQUIRING, 0) }
    :: d_step { !IS(c, IDLE) -> give_up(c) }
    :: d_step { IS(c, ACQUIRING) && (SIZE(client.voters) >= MAJORITY || ALL_YOUNG) ->
                end_first_round(c) }
    :: d_step { IS(c, RAISING) && SIZE(client.agreed) >= MAJORITY -> hold(c) }
    :: d_step { IS(c, HOLDING) && c == EARLY -> begin(c, RENEWING, EVERY_SERVER) }
    :: d_step { IS(c, RENEWING) && SIZE(client.agreed) >= MAJORITY -> end_renewal(c) }
    fi
}

inline requests_of(c, s) {
    if
    :: atomic { IS(c, ACQUIRING) && !HAS(client.agreed, s) && server.owner != 1 - c -> grant(c, s) }
    :: d_step { IS(c, RAISING) && server.owner == c ->
                server.high = server.high || (c == EARLY && TOKEN_IS_HIGH); confirm(c, s) }
    :: d_step { IS(c, RENEWING) && server.owner == c -> write_key(c, s); confirm(c, s) }
    /* A slow acquire, or a refill, however late. That a refill raises the counter is not needed. */
    :: d_step { IS(c, RAISING) && !HAS(client.voters, s) && server.owner == NOBODY -> write_key(c, s) }
    :: d_step { client.phase >= HOLDING && server.owner == NOBODY -> write_key(c, s) }
#ifdef WITHOUT_FRESH_OWNER_ID
    :: d_step { server.owner == c -> delete_key(s) }
#endif
    fi
}

inline steps_at(s) {
    if
    :: requests_of(EARLY, s)
    :: requests_of(LATE, s)
    :: d_step { server.owner != NOBODY && server.key_outlasts == 0 -> delete_key(s) }
    :: d_step { restart(s) }
    fi
}

active proctype world() {
    do
    :: steps_of(EARLY)
    :: steps_of(LATE)
    :: steps_at(0)
    :: steps_at(1)
    :: steps_at(2)
    od
}
