/* TLS 1.3 over a socket that never blocks. Both sides prove that they hold the job's token, as a
 * pre-shared key, and each stream has keys of its own that the token cannot recover later.
 *
 * Nothing here waits. Encrypting is apart from sending, and receiving from decrypting, so that one
 * system call moves many records. One thread at a time may use a stream. */
#ifndef LS_COMM_CONNECTION_TLS_H
#define LS_COMM_CONNECTION_TLS_H

#include <stdbool.h>
#include <stddef.h>

#include "lockstep/status.h"

typedef struct ls_tls_context ls_tls_context;
typedef struct ls_tls ls_tls;

/* Reads the token. Fails in a build without OpenSSL, where there is thus never a stream. */
ls_status ls_tls_context_create(ls_tls_context **out, ls_error *err);
void ls_tls_context_destroy(ls_tls_context *context); /* after its streams */

typedef enum ls_tls_side { LS_DIALLER, LS_LISTENER } ls_tls_side;

/* Takes over the socket, and closes it if it gives NULL for lack of memory. It takes only a few
 * bytes until the handshake begins. */
ls_tls *ls_tls_create(ls_tls_context *context, int socket, ls_tls_side side);
void ls_tls_destroy(ls_tls *tls);

typedef enum ls_tls_state {
    LS_TLS_UNKNOWN,
    LS_TLS_PROVING, /* this side has spoken, which a listener does only to a sound opening */
    LS_TLS_READY,
    /* The rest are for good. */
    LS_TLS_GONE,
    LS_TLS_OTHER_TOKEN,
    LS_TLS_GARBLED, /* in the handshake, some other protocol; after it, changed bytes */
    LS_TLS_NO_MEMORY
} ls_tls_state;

ls_tls_state ls_tls_state_of(const ls_tls *tls);
int ls_tls_socket(const ls_tls *tls);

/* Fails if a stream that was ready has ended, and names the tasks at its ends. */
ls_status ls_tls_check(const ls_tls *tls, const char *own, const char *peer, ls_error *err);

/* Receives, and takes any handshake as far as it can go. */
ls_tls_state ls_tls_shake(ls_tls *tls);

/* Encrypts as much as there is room for, and counts it. With nothing unsent, there is room. */
size_t ls_tls_write(ls_tls *tls, const void *bytes, size_t size);

/* Sends what the socket takes, and is true if that was all. A broken socket takes everything, as
 * reading reports it, after whatever the peer sent first. */
bool ls_tls_flush(ls_tls *tls);
size_t ls_tls_unsent(const ls_tls *tls); /* encrypted bytes */

/* Takes in some of what the socket holds. */
void ls_tls_receive(ls_tls *tls);

/* Decrypts what has been received. Only after it gives less than `size` does a poll of the socket
 * tell when there is more. */
size_t ls_tls_read(ls_tls *tls, void *bytes, size_t size);

#endif
