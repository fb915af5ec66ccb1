/*
 * Direct hand-over on one server: a release grants the lock to a waiter, and a message says so.
 *
 * Requests, replies and messages may be late, lost or repeated, and clients pause, give up and
 * start again, all without limit. Asserted: no two leases are valid at once, and a later holder has
 * the higher token. Each WITHOUT_ switch takes one rule out, and must make the assertion fail.
 *
 * Time passes in ticks, at the same speed for all. A pause is a run of ticks in which a client
 * takes no step. Five abstractions keep the endless runs finite:
 *
 * Strangers. A violation takes two holders, so two clients are modelled. Every other owner id, with
 * those that the two have given up, is STRANGER, which may take a free key or release at any time.
 *
 * The queue. A release may choose any waiter whose request is recent as the head, which covers
 * every order. A head that asked longer ago is only woken, which changes no state.
 *
 * Numbers. A request's number is its client's latest or an older one. To accept the reply to an
 * older request, and count from that request, is the same as never having sent the newer ones.
 *
 * The network. A request that was sent may reach the server at any later time, any number of times.
 * A waiter accepts one grant, so the network keeps one reply and one message, chosen freely.
 *
 * Tokens. One token, chosen freely, is marked. Once a client has held with it, every later holder
 * must have a token that the counter gave after it.
 */

/* In ticks. Each wait chooses a lease that is shorter or longer than a request is recent. */
#define RECENT 2
#define SHORT_LEASE 1
#define LONG_LEASE 3

#define STRANGER 2
#define NOBODY 3

#define IDLE 0
#define WAITING 1
#define HOLDING 2
#define RENEWING 3

#define NO_TOKEN 0
#define BEFORE_MARK 1
#define MARK 2
#define AFTER_MARK 3

typedef Client {
    unsigned phase : 2;
    unsigned lease : 2;
    unsigned age : 2;       /* Since the latest request or renewal was sent, up to the lease. */
    unsigned valid_for : 2; /* What the client believes is left of its lease. */
    unsigned token : 2;

    /* On the server. */
    unsigned recent_for : 2;
    bool offer_is_latest;

    /* In the network. */
    unsigned reply_token : 2;
    unsigned message_token : 2;
    bool message_is_latest;
    bool renewal_confirmed;
    bool old_release
}

Client clients[2];
byte owner = NOBODY;
byte key_for; /* Not kept for STRANGER, whose key may go at any time. */
bool mark_given;
bool mark_held;
bool later_held; /* A holder has followed the one with the marked token. */
hidden byte i, new_token, overlap, token_fell;

#ifndef FORBIDDEN
#define FORBIDDEN (overlap || token_fell)
#endif

#define client clients[c]
/* Spin takes no conditional expression as the argument of an inline. */
#define MIN(a, b) ((a) - ((a) > (b)) * ((a) - (b)))
#define COUNT_DOWN(ticks) ticks = (ticks > 0 -> ticks - 1 : 0)

#ifdef WITHOUT_COUNT_FROM_REQUEST
#define HANDED_OVER_LEFT client.lease
#else
#define HANDED_OVER_LEFT (client.lease - client.age)
#endif

#ifdef WITHOUT_NUMBER_CHECK
#define NUMBER_MATCHES true
#else
#define NUMBER_MATCHES client.message_is_latest
#endif

#ifdef WITHOUT_FINAL_LOSS
#define MAY_BE_RENEWED true
#else
#define MAY_BE_RENEWED (client.valid_for > 0)
#endif

/* What a client decides. */

inline start_waiting(c, ticks) {
    client.phase = WAITING;
    client.lease = ticks
}

inline ask_again(c) {
    client.age = 0;
    client.offer_is_latest = false;
    client.message_is_latest = false;
    client.reply_token = NO_TOKEN
}

inline hold(c, ticks, granted_token) {
    client.valid_for = ticks;
    client.token = granted_token;
    overlap = clients[1 - c].valid_for > 0;
    /* A renewal may repeat the marked token, unless a later holder has come in between. */
    token_fell = mark_held && client.token != AFTER_MARK &&
                 (client.phase == WAITING || later_held);
    assert(!FORBIDDEN);
    later_held = later_held || (mark_held && client.token == AFTER_MARK);
    mark_held = mark_held || client.token == MARK;

    client.phase = HOLDING;
    client.renewal_confirmed = false;
    client.message_token = NO_TOKEN;
    ask_again(c)
}

/* A timeout, an unlock, a crash and a lost lease all come to this. It sends a release. */
inline give_up(c) {
#ifdef WITHOUT_FRESH_OWNER_ID
    client.old_release = true;
#else
    if
    :: owner == c -> owner = STRANGER; key_for = 0
    :: else
    fi;
    client.recent_for = 0;
#endif
    client.offer_is_latest = false;
    /* Without the owner id, a message passes for one to a later wait that has the same number. */
#ifndef WITHOUT_OWNER_IN_MESSAGE
    client.message_token = NO_TOKEN;
    client.message_is_latest = false;
#endif
    client.phase = IDLE;
    client.lease = 0;
    client.age = 0;
    client.valid_for = 0;
    client.token = NO_TOKEN;
    client.reply_token = NO_TOKEN;
    client.renewal_confirmed = false
}

inline steps_of(c) {
    if
    :: d_step { client.phase == IDLE -> start_waiting(c, SHORT_LEASE) }
    :: d_step { client.phase == IDLE -> start_waiting(c, LONG_LEASE) }
    :: d_step { client.phase != IDLE -> give_up(c) }
    :: d_step { client.phase == WAITING -> ask_again(c) }
    :: d_step { client.reply_token != NO_TOKEN && client.age < client.lease ->
                hold(c, client.lease - client.age, client.reply_token) }
    :: d_step { client.phase == WAITING && client.message_token != NO_TOKEN && NUMBER_MATCHES &&
                HANDED_OVER_LEFT > 0 -> hold(c, HANDED_OVER_LEFT, client.message_token) }
    :: d_step { client.phase == HOLDING && MAY_BE_RENEWED -> client.phase = RENEWING }
    :: d_step { client.renewal_confirmed && MAY_BE_RENEWED && client.age < client.lease ->
                hold(c, client.lease - client.age, client.token) }
    fi
}

/* What the server's scripts do. */

inline raise_counter() {
    if
    :: mark_given -> new_token = AFTER_MARK
    :: !mark_given -> new_token = BEFORE_MARK
    :: !mark_given -> new_token = MARK; mark_given = true
    fi
}

inline write_key(c, ticks) {
    owner = c;
    key_for = ticks
}

inline refuse(c) {
    client.recent_for = RECENT;
    if
    :: client.phase == WAITING -> client.offer_is_latest = true
    :: client.offer_is_latest = false /* An older request, late or repeated. */
    fi
}

inline grant(c) {
    write_key(c, client.lease);
    if
    :: client.phase == WAITING -> raise_counter(); client.reply_token = new_token
    :: skip /* The reply is lost, so nobody learns its token. */
    fi
}

inline publish(c) {
    if
    :: client.phase == WAITING ->
       raise_counter();
       client.message_token = new_token;
       client.message_is_latest = client.offer_is_latest
    :: skip /* The message is lost or ignored. */
    fi
}

inline hand_over(c) {
    publish(c);
    if
    :: write_key(c, client.lease)
#ifdef WITHOUT_GRANT_BEHIND_MESSAGE
    :: write_key(NOBODY, 0) /* PUBLISH counted no subscriber, but another node passed it on. */
#endif
    fi;
    client.recent_for = 0;
    client.offer_is_latest = false
}

inline scripts_for(c) {
    if
    :: atomic { client.phase != IDLE && owner != c && owner != NOBODY -> refuse(c) }
    :: atomic { client.phase != IDLE && (owner == c || owner == NOBODY) -> grant(c) }
    :: d_step { client.phase == RENEWING && owner == c ->
                write_key(c, client.lease); client.renewal_confirmed = true }
    /* The release of a holder, or of a waiter that leaves while the key is free. */
    :: atomic { owner >= STRANGER && client.recent_for > 0 -> hand_over(c) }
    :: d_step { client.old_release && owner == c -> write_key(NOBODY, 0) }
    fi
}

inline tick() {
    for (i : 0 .. 1) {
        COUNT_DOWN(clients[i].valid_for);
        COUNT_DOWN(clients[i].recent_for);
        clients[i].offer_is_latest = clients[i].offer_is_latest && clients[i].recent_for > 0;
        if
        :: clients[i].phase == WAITING || clients[i].phase == RENEWING ->
           clients[i].age = MIN(clients[i].age + 1, clients[i].lease)
        :: else
        fi
    }
    COUNT_DOWN(key_for);
    owner = (key_for == 0 && owner != STRANGER -> NOBODY : owner)
}

active proctype world() {
    do
    :: steps_of(0)
    :: steps_of(1)
    :: scripts_for(0)
    :: scripts_for(1)
    :: d_step { owner == NOBODY -> owner = STRANGER }
    /* A release that finds no recent request, or nobody subscribed. */
    :: d_step { owner == STRANGER -> owner = NOBODY }
    :: d_step { tick() }
    od
}
