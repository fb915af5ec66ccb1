/*
 * Grace and reclaim, for one exclusive lock on one master. A life is one run of a master. It starts
 * empty or from an earlier state of the data: a snapshot, or a replica that lags.
 *
 * A run has any number of restarts, or one failover after which the old master goes on serving.
 * Each WITHOUT_ switch takes one rule out, and must make one of these assertions fail:
 *
 *   overlap     Two leases are valid at once.
 *   token_fell  A grant does not outnumber an earlier one.
 *   refused     A running holder's reclaim is refused.
 *   stale_key   A key that was released outlasts a repeated release, or comes back after it.
 *   revived     A reclaim succeeds after this life has granted the name to another.
 *
 * Release 1.1 knows no grace. Once it has been granted the lock, only token_fell and revived count.
 *
 * Five abstractions keep the runs finite:
 *
 * Holds. There are GRANTS grants, numbered in order. Each is to us, to release 1.1, or of another
 * name that shares the counter. A hold is valid from its grant, which covers every late reply.
 *
 * Clocks. Only a time's place among the grants matters, so the servers' clock is the number of
 * grants so far, and a hold's token is its number.
 *
 * Deadlines. A lease may end at any time. A key expires at any time too, unless it is from the
 * write that the deadline of a valid lease rests on.
 *
 * The network. A reclaim or repeated release of any hold from an earlier life may arrive at any
 * time, any number of times. Connections end with a life, so one flag stands for every gate.
 *
 * Earlier states. One is kept at a time, chosen freely.
 */

#define GRANTS 3
#define NOBODY 0

#define UNUSED 0
#define HELD 1
#define ENDED 2 /* Released, lost or run out. */
#define RELEASE_1_1 3
#define OTHER_NAME 4

typedef Data {
    unsigned owner : 2;
    bool backs_lease; /* The owner's deadline rests on this write of the key. */
    unsigned counter : 2;
    unsigned base : 2;  /* What grants had left in the counter, */
    unsigned floor : 2; /* when reclaims raised it to this. */
    unsigned record : 3 /* No lower token may reclaim the name. */
}

typedef Hold {
    unsigned phase : 3;
    unsigned stamp : 2;
    bool from_earlier_life;
    bool unconfirmed; /* The present life has not confirmed it. */
    bool on_old_master;
    bool replicated /* The promoted replica has a write of it that has not expired. */
}

Data data, saved;
Hold holds[GRANTS + 1];
byte now;
byte granted;  /* The latest hold that this life has granted the name to. */
byte released; /* The latest hold whose repeated release this life has to honour. */
byte old_owner; /* The key on the old master. */
bool grace_over = true;
bool restarted, failed_over, window_open;
bool mixed; /* Release 1.1 has been granted the lock. */
hidden byte i, admitted, overlap, token_fell, refused, stale_key, revived;

#ifndef FORBIDDEN
#define FORBIDDEN (overlap || token_fell || refused || stale_key || revived)
#endif

#define hold holds[h]
#define IS_HELD(h) (holds[h].phase == HELD)
#define IS_OURS(h) (IS_HELD(h) || holds[h].phase == ENDED)
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define AWAITED(h) (IS_HELD(h) && holds[h].unconfirmed && !holds[h].on_old_master)

#ifdef WITHOUT_GATE
#define GATE_OPEN true
#else
#define GATE_OPEN grace_over
#endif

#ifdef WITHOUT_HEARTBEAT
#define HOLDERS_ANSWERED true
#else
#define HOLDERS_ANSWERED (!AWAITED(1) && !AWAITED(2) && !AWAITED(3))
#endif

#ifdef WITHOUT_WINDOW
#define WINDOW_CLOSED true
#else
#define WINDOW_CLOSED (!window_open)
#endif

#ifdef WITHOUT_CLOCK
#define NEXT_TOKEN (data.counter + 1)
#else
#define NEXT_TOKEN MAX(data.counter + 1, now)
#endif

#ifdef WITHOUT_BASE
#define LEFT_BY_GRANTS data.counter
#else
#define LEFT_BY_GRANTS (data.counter == data.floor -> data.base : data.counter)
#endif

#ifdef WITHOUT_STAMP
#define GRANTED_SINCE(h) false
#else
#define GRANTED_SINCE(h) (LEFT_BY_GRANTS > holds[h].stamp)
#endif

#ifdef WITHOUT_EVICTION
#define KEY_YIELDS (data.owner == NOBODY)
#else
#define KEY_YIELDS (data.owner == NOBODY || IS_OURS(data.owner))
#endif

#ifdef WITHOUT_RECORD
#define OUTRANKED(h) false
#else
#define OUTRANKED(h) (data.record > h)
#endif

#ifdef WITHOUT_COUNTED_STAMP
#define MOVES_STAMP true
#else
#define MOVES_STAMP window_open
#endif

/* A holder moves to the new life only if its key on the old master outlasts the window. */
#ifdef WITHOUT_WINDOW_LEFT
#define OLD_KEY_MAY_EXPIRE (!IS_HELD(old_owner) || !holds[old_owner].on_old_master)
#else
#define OLD_KEY_MAY_EXPIRE (!IS_HELD(old_owner))
#endif

inline verify() {
    overlap = !mixed && IS_HELD(1) + IS_HELD(2) + IS_HELD(3) > 1;
    stale_key = !mixed && IS_OURS(data.owner) && data.owner <= released;
    assert(!FORBIDDEN);
    token_fell = false;
    refused = false;
    revived = false
}

/* What the server's scripts do. */

inline delete_key() {
    data.owner = NOBODY;
    data.backs_lease = false
}

inline grant(new_phase) {
    now++;
    data.counter = NEXT_TOKEN;
    token_fell = data.counter < now;
    holds[now].phase = new_phase;
    holds[now].stamp = (new_phase == RELEASE_1_1 -> 0 : now);
    if
    :: new_phase != OTHER_NAME -> data.owner = now; data.backs_lease = IS_HELD(now); granted = now
    :: else
    fi;
    verify()
}

inline raise_counter(h) {
    if
    :: h > data.counter -> data.base = LEFT_BY_GRANTS; data.floor = h; data.counter = h
    :: else
    fi
}

inline reclaim(h) {
    admitted = data.owner == h || (!GRANTED_SINCE(h) && KEY_YIELDS && !OUTRANKED(h));
    if
    :: admitted ->
       data.backs_lease = data.backs_lease && data.owner == h;
       data.owner = h;
       data.record = MAX(data.record, h);
       raise_counter(h)
    :: else
    fi
}

inline repeat_release(h) {
    reclaim(h);
    if
    :: admitted ->
       delete_key();
#ifndef WITHOUT_RELEASE_IN_RECORD
       data.record = MAX(data.record, h + 1)
#endif
    :: else
    fi;
    /* After a later grant it may be refused. An older key then waits for its own release. */
    released = (admitted || h == now -> MAX(released, h) : released)
}

/* What a client decides. */

inline end_lease(h) {
    hold.phase = ENDED;
    hold.unconfirmed = false;
    hold.on_old_master = false;
    hold.replicated = false;
    data.backs_lease = data.backs_lease && data.owner != h;
    saved.backs_lease = saved.backs_lease && saved.owner != h
}

inline confirm(h) {
    hold.stamp = now;
    hold.unconfirmed = false;
    hold.on_old_master = false;
    hold.replicated = false;
    data.backs_lease = true;
    saved.backs_lease = false
}

inline reclaim_and_hear(h) {
    reclaim(h);
    refused = !mixed && !admitted;
    revived = admitted && granted > h;
    if
    :: admitted -> confirm(h)
    :: else -> end_lease(h)
    fi;
    verify()
}

inline steps_of(h) {
    if
    :: d_step { IS_HELD(h) -> end_lease(h) }
    :: d_step { IS_HELD(h) && !hold.unconfirmed && data.owner == h -> confirm(h) } /* A renewal. */
    :: d_step { IS_HELD(h) && hold.unconfirmed -> reclaim_and_hear(h) }
    /* A reclaim whose reply is lost, or comes after the hold has ended. */
    :: d_step { IS_OURS(h) && hold.from_earlier_life -> reclaim(h); verify() }
    :: d_step { hold.phase == ENDED && hold.from_earlier_life -> repeat_release(h); verify() }
    :: d_step { hold.phase == OTHER_NAME && hold.from_earlier_life && !GRANTED_SINCE(h) ->
                raise_counter(h) }
    /* A renewal on the old master. */
    :: d_step { hold.on_old_master && MOVES_STAMP -> hold.stamp = now }
    fi
}

/* From one life to the next. */

inline copy(to, from) {
    to.owner = from.owner;
    to.backs_lease = from.backs_lease;
    to.counter = from.counter;
    to.base = from.base;
    to.floor = from.floor;
    to.record = from.record
}

inline forget_reclaims(state) {
    state.base = 0;
    state.floor = 0;
    state.record = 0
}

inline empty_out(state) {
    state.owner = NOBODY;
    state.backs_lease = false;
    state.counter = 0;
    forget_reclaims(state)
}

inline begin_life() {
    grace_over = false;
    granted = NOBODY;
    released = NOBODY;
    for (i : 1 .. GRANTS) {
        holds[i].from_earlier_life = IS_OURS(i) || holds[i].phase == OTHER_NAME;
        holds[i].unconfirmed = IS_HELD(i)
    }
}

inline fail_over() {
    failed_over = true;
    window_open = true;
    old_owner = data.owner;
    copy(data, saved);
    empty_out(saved);
    begin_life();
    holds[old_owner].on_old_master = IS_HELD(old_owner);
    holds[data.owner].replicated = IS_HELD(data.owner)
}

inline grant_on_old_master() {
    now++;
    old_owner = now;
    holds[now].phase = HELD;
    holds[now].stamp = now;
    holds[now].from_earlier_life = true;
    holds[now].unconfirmed = true;
    holds[now].on_old_master = true;
    verify()
}

inline close_window() {
    old_owner = NOBODY;
    for (i : 1 .. GRANTS) {
        if
        :: holds[i].replicated -> data.backs_lease = data.owner == i
#ifndef WITHOUT_FALLBACK
        :: holds[i].on_old_master && !holds[i].replicated -> end_lease(i)
#endif
        :: else
        fi
    }
    window_open = false
}

active proctype world() {
    do
    :: steps_of(1)
    :: steps_of(2)
    :: steps_of(3)

    :: d_step { now < GRANTS && GATE_OPEN && data.owner == NOBODY -> grant(HELD) }
    :: d_step { now < GRANTS && GATE_OPEN -> grant(OTHER_NAME) }
    :: d_step { now < GRANTS && !failed_over && data.owner == NOBODY ->
                mixed = true; grant(RELEASE_1_1) }
    /* A release, or an expiry. */
    :: d_step { data.owner != NOBODY && !data.backs_lease ->
                holds[data.owner].replicated = false; delete_key() }
    :: d_step { !grace_over && HOLDERS_ANSWERED && WINDOW_CLOSED -> grace_over = true }
    :: d_step { grace_over -> forget_reclaims(data); released = NOBODY }
#ifdef WITHOUT_LASTING_RECORD
    :: d_step { grace_over -> data.record = 0; released = NOBODY }
#endif

    :: d_step { !failed_over -> copy(saved, data) }
    :: d_step { !failed_over -> empty_out(data); begin_life(); restarted = true }
    :: d_step { !failed_over -> copy(data, saved); begin_life(); restarted = true }

    :: d_step { !failed_over && !restarted && !mixed -> fail_over() }
    :: d_step { window_open && now < GRANTS && old_owner == NOBODY -> grant_on_old_master() }
    :: d_step { old_owner != NOBODY && OLD_KEY_MAY_EXPIRE -> old_owner = NOBODY }
    :: d_step { window_open -> close_window() }
#ifdef WITHOUT_COUNTED_STAMP
    /* The old master grants after the window. The client drops that hold, but keeps its stamp. */
    :: d_step { failed_over && !window_open && now < GRANTS ->
                now++; holds[now].phase = ENDED; holds[now].stamp = now;
                holds[now].from_earlier_life = true }
#endif
    od
}
