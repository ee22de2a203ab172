/* The inside of endpoints and connections. One lock guards an endpoint and all its connections.
 * Only the endpoint's thread closes a connection's socket or frees it, so that it can poll without
 * the lock. */
#ifndef LS_COMM_CONNECTION_ENDPOINT_H
#define LS_COMM_CONNECTION_ENDPOINT_H

#include <pthread.h>

#include "comm/connection/address.h"
#include "comm/connection/connection.h"
#include "comm/connection/handshake.h"

/* A sender may be a window ahead of the receiving call. The thread can then always read on, so
 * heartbeats pass however slow the caller is. */
enum { LS_CONNECTION_WINDOW = 4 << 20, LS_MOST_FRAME = 256 << 10 };

enum { LS_MOST_OFFERS = 4 };

typedef enum ls_frame_kind {
    LS_FRAME_DATA = 1, /* more of the stream of messages, each of which starts with its length */
    LS_FRAME_CREDIT,   /* how much more may be sent; for none, it is the heartbeat */
    LS_FRAME_NOTE,     /* for the note handler */
    LS_FRAME_GOODBYE,  /* an ls_error, or nothing if all is well */
    LS_FRAME_UNTAKEN   /* the endpoint is closing, and nobody accepted this connection */
} ls_frame_kind;

typedef struct ls_frame {
    uint32_t kind, size;
} ls_frame;

typedef struct ls_queue {
    ls_buffer bytes;
    size_t taken;
} ls_queue;

typedef enum ls_connection_stage {
    LS_CONNECTION_UNKNOWN, /* not yet authenticated */
    LS_CONNECTION_PROVING, /* nor is this, though its opening was sound */
    LS_CONNECTION_PARKED,  /* a bare stream, which is left unread until it is taken */
    LS_CONNECTION_WAITING, /* to be accepted */
    LS_CONNECTION_HELD,
    LS_CONNECTION_RELEASED /* to be freed when it has ended */
} ls_connection_stage;

typedef enum ls_connection_ending {
    LS_CONNECTION_ALIVE,
    LS_CONNECTION_LOST,      /* with no reason from the peer */
    LS_CONNECTION_EXPLAINED, /* with one */
    LS_CONNECTION_UNTAKEN,
    LS_CONNECTION_FOREIGN /* the peer is of another release */
} ls_connection_ending;

/* Called with the lock held for each note, and with NULL when the connection ends. */
typedef void ls_note_handler(void *context, const void *note, size_t size);

struct ls_connection {
    ls_endpoint *endpoint;
    ls_connection *next;
    ls_tls *tls; /* NULL once it is closed */
    ls_address from;
    ls_connection_stage stage;
    ls_greeting ours, theirs;
    size_t greeted; /* bytes of their greeting that have come */

    ls_queue in, out;    /* of frames */
    ls_queue inbox;      /* of messages */
    size_t data_to_come; /* of the frame that is arriving */
    size_t credit, peer_credit;
    double unheard, unspoken, waited; /* seconds */
    bool parting;                     /* the last frame is queued */
    ls_connection_ending ending;
    ls_error end;

    ls_note_handler *on_note;
    void *context;
};

struct ls_endpoint {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, stopping;
    int listener, waker;
    bool resting;        /* out of descriptors, so the listener is left alone for a while */
    bool outlives_peers; /* so its communicators use UCX only if the user asks for it */
    ls_address address;
    double timeout;
    ls_tls_context *tls;
    ls_greeting greeting;
    ls_connection *conns; /* the oldest first */
    ls_error last_refusal;
    const char *unwanted; /* a service that is refused for now, as a full communicator's is */
    char role[80];        /* once it has one, it refuses all that it does not offer */
    char offers[LS_MOST_OFFERS][LS_SERVICE_SIZE];
};

/* How often a wait looks at what may call it off: a flag, or another connection's end. */
#define LS_CANCEL_POLL_SECONDS 0.02

/* A peer that is not frozen hears a goodbye well within this. */
#define LS_PARTING_SECONDS 1.0

/* dial.c */
ls_status ls_endpoint_dial_cancellable(ls_endpoint *endpoint, const ls_member *peer,
                                       const char *service, ls_canceller canceller,
                                       ls_connection **out, ls_error *err);

/* The same for a peer that has been reached before, so a closed port means that it has ended. */
ls_status ls_endpoint_redial(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                             ls_canceller canceller, ls_connection **out, ls_error *err);

/* A bare stream is authenticated like a connection, but is then the caller's own: it has no frames,
 * no heartbeats and no thread. Its service starts with this, and needs no offer. */
#define LS_STREAM_PREFIX "stream "

ls_status ls_endpoint_dial_stream(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                                  ls_canceller canceller, ls_tls **out, ls_error *err);

/* endpoint.c: NULL if none came within `seconds`. */
ls_tls *ls_endpoint_accept_stream(ls_endpoint *endpoint, const char *service, double seconds);

/* connection.c */
ls_connection_ending ls_connection_ending_of(ls_connection *conn);

typedef enum ls_pulse { LS_PULSE_UNKNOWN, LS_PULSE_BEATS, LS_PULSE_STOPPED } ls_pulse;

/* endpoint.c: whether the peer has lived on past that time. It is known within 5 s of it, and
 * sooner than the timeout would tell. */
ls_pulse ls_connection_pulse_since(ls_connection *conn, double time);

/* endpoint.c */
void ls_endpoint_lock(ls_endpoint *endpoint);
void ls_endpoint_unlock(ls_endpoint *endpoint);
void ls_endpoint_wake(ls_endpoint *endpoint);

/* Everything below needs the lock. This one waits for any change, and is false once it is late. */
bool ls_endpoint_wait(ls_endpoint *endpoint, double deadline);

/* Takes the stream, and destroys it if it gives NULL for lack of memory. */
ls_connection *ls_endpoint_add_connection(ls_endpoint *endpoint, ls_tls *tls,
                                          const ls_address *from, ls_connection_stage stage);

/* accept.c */
void ls_accept_sockets(ls_endpoint *endpoint);
void ls_accept_handshake(ls_connection *conn);
void ls_pending_age(ls_connection *conn, double seconds);
void ls_pending_refuse(ls_endpoint *endpoint, const char *service); /* NULL lets them in again */

/* connection.c */
static inline size_t ls_queue_size(const ls_queue *queue)
{
    return queue->bytes.size - queue->taken;
}

static inline bool ls_connection_has_unsent(const ls_connection *conn)
{
    return !conn->ending && (ls_queue_size(&conn->out) > 0 || ls_tls_unsent(conn->tls) > 0);
}

/* Sends a frame, and queues what cannot go yet. Nothing waits here or below, and a failure ends the
 * connection. */
void ls_connection_put(ls_connection *conn, ls_frame_kind kind, const void *bytes, size_t size);

/* Only queues it, to go with the next. The caller must put or flush before it waits. */
void ls_connection_put_for_later(ls_connection *conn, ls_frame_kind kind, const void *bytes,
                                 size_t size);
void ls_connection_flush(ls_connection *conn);
void ls_connection_read(ls_connection *conn);

/* Sends the last frame. The connection ends when the peer has read it. */
void ls_connection_send_last(ls_connection *conn, ls_frame_kind kind, const ls_error *why);
void ls_connection_end(ls_connection *conn, ls_connection_ending ending, const ls_error *why);

/* Ends the connection at once, telling the peer why if that takes no waiting. */
void ls_connection_break(ls_connection *conn, ls_status status, const char *format, ...)
    LS_PRINTF(3, 4);

/* Takes what ls_error_clean_copy gave a peer, trusting none of it. */
ls_error ls_error_from_wire(const void *bytes);

#endif
