/* Two TLS streams whose bytes pass only when the test moves them. */
#ifndef TESTS_COMM_STREAM_PAIR_H
#define TESTS_COMM_STREAM_PAIR_H

#include "comm/connection/endpoint.h"

enum { MOST_PIECE = 20 << 10 };

typedef struct stream_end {
    ls_tls *tls;
    int far; /* where what it sends comes out, and what it receives goes in */
} stream_end;

stream_end open_stream_end(ls_tls_context *context, ls_tls_side side);

/* Moves up to `most` bytes, and counts them. */
size_t pass_piece(stream_end from, stream_end to, size_t most);

/* Takes the handshake as far as it goes. */
void shake_ends(stream_end dialler, stream_end listener);

/* For a connection of an endpoint that has no thread. */
void free_connection(ls_connection *conn);

#endif
