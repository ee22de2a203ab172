/* The inside of nodes and links. One lock guards a node and all its links. Only the node's thread
 * closes a link's socket or frees it, so that it can poll without the lock. */
#ifndef LS_COMM_CONNECTION_ENDPOINT_H
#define LS_COMM_CONNECTION_ENDPOINT_H

#include <pthread.h>

#include "comm/connection/address.h"
#include "comm/connection/connection.h"
#include "comm/connection/handshake.h"

/* A sender may be a window ahead of the receiving call. The thread can then always read on, so
 * heartbeats pass however slow the caller is. */
enum { LS_LINK_WINDOW = 4 << 20, LS_MOST_FRAME = 256 << 10 };

enum { LS_MOST_OFFERS = 4 };

typedef enum ls_frame_kind {
    LS_FRAME_DATA = 1, /* more of the stream of messages, each of which starts with its length */
    LS_FRAME_CREDIT,   /* how much more may be sent; for none, it is the heartbeat */
    LS_FRAME_NOTE,     /* for the watcher */
    LS_FRAME_GOODBYE,  /* an ls_error, or nothing if all is well */
    LS_FRAME_UNTAKEN   /* the node is closing, and nobody accepted this link */
} ls_frame_kind;

typedef struct ls_frame {
    uint32_t kind, size;
} ls_frame;

typedef struct ls_queue {
    ls_buffer bytes;
    size_t taken;
} ls_queue;

typedef enum ls_link_stage {
    LS_LINK_GREETING, /* a stranger */
    LS_LINK_PROVING,  /* still one */
    LS_LINK_WAITING,  /* to be accepted */
    LS_LINK_HELD,
    LS_LINK_RELEASED /* to be freed when it has ended */
} ls_link_stage;

typedef enum ls_link_ending {
    LS_LINK_ALIVE,
    LS_LINK_LOST,      /* with no reason from the peer */
    LS_LINK_EXPLAINED, /* with one */
    LS_LINK_UNTAKEN,
    LS_LINK_FOREIGN /* the peer is of another release */
} ls_link_ending;

/* Called with the lock held for each note, and with NULL when the link ends. */
typedef void ls_link_watcher(void *context, const void *note, size_t size);

struct ls_link {
    ls_node *node;
    ls_link *next;
    int socket;
    ls_address from;
    ls_link_stage stage;
    ls_greeting ours, theirs;
    ls_proof proof;
    size_t shaken; /* bytes of the greeting or the proof that have come */

    ls_queue in, out;    /* of frames */
    ls_queue inbox;      /* of messages */
    size_t data_to_come; /* of the frame that is arriving */
    size_t credit, peer_credit;
    double unheard, unspoken, waited; /* seconds */
    bool parting;                     /* the last frame is queued */
    ls_link_ending ending;
    ls_error end;

    ls_link_watcher *watcher;
    void *context;
};

struct ls_node {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, stopping;
    int listener, waker;
    bool resting; /* out of descriptors, so the listener is left alone for a while */
    ls_address address;
    double timeout;
    ls_token token;
    ls_greeting greeting;
    ls_link *links; /* the oldest first */
    ls_error stranger;
    const char *unwanted; /* a purpose for which diallers are refused, as a full team's is */
    char occupation[80];  /* once it has one, it refuses all that it does not offer */
    char offers[LS_MOST_OFFERS][LS_PURPOSE_SIZE];
};

/* How often a wait looks at its tether: a link whose end calls the wait off. */
#define LS_TETHER_SECONDS 0.05

/* dial.c: ls_node_dial, which gives up as soon as `tether` ends, unless that is NULL. */
ls_status ls_node_dial_tethered(ls_node *node, const ls_member *peer, const char *purpose,
                                ls_link *tether, ls_link **out, ls_error *err);

/* node.c */
ls_address_text ls_node_host(const ls_node *node); /* as a number */
void ls_node_lock(ls_node *node);
void ls_node_unlock(ls_node *node);
void ls_node_wake(ls_node *node);

/* Everything below needs the lock. This one waits for any change, and is false once it is late. */
bool ls_node_wait(ls_node *node, double deadline);

/* Takes the socket, unless it gives NULL for lack of memory. */
ls_link *ls_node_add_link(ls_node *node, int socket, const ls_address *from, ls_link_stage stage);

/* node_thread.c */
void *ls_node_serve(void *argument);

/* door.c: the listener's side of the handshake */
void ls_door_admit(ls_node *node);
void ls_door_listen(ls_link *stranger);

/* lobby.c: links that wait to be accepted */
void ls_lobby_screen(ls_link *link);
void ls_lobby_age(ls_link *link, double seconds);
void ls_lobby_refuse(ls_node *node, const char *purpose); /* NULL lets them in again */

/* frames.c */
static inline size_t ls_queue_size(const ls_queue *queue)
{
    return queue->bytes.size - queue->taken;
}

void ls_queue_take(ls_queue *queue, void *bytes, size_t size); /* NULL drops them */

/* Sends a frame, and queues what cannot go yet. Nothing waits here or below, and a failure ends the
 * link. */
void ls_link_put(ls_link *link, ls_frame_kind kind, const void *bytes, size_t size);

/* Only queues it, to go with the next. The caller must put or flush before it waits. */
void ls_link_put_for_later(ls_link *link, ls_frame_kind kind, const void *bytes, size_t size);
void ls_link_flush(ls_link *link);
void ls_link_read(ls_link *link);

/* Sends the last frame. The link ends when the peer has read it. */
void ls_link_part(ls_link *link, ls_frame_kind kind, const ls_error *why);
void ls_link_end(ls_link *link, ls_link_ending ending, const ls_error *why);

/* Ends the link at once, telling the peer why if that takes no waiting. */
void ls_link_break(ls_link *link, ls_status status, const char *format, ...) LS_PRINTF(3, 4);

/* An error as it travels, with nothing but zeros after its text. */
ls_error ls_error_for_wire(const ls_error *err);
ls_error ls_error_from_wire(const void *bytes);

#endif
