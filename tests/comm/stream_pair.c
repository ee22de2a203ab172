#include "comm/stream_pair.h"

#include <stdlib.h>
#include <unistd.h>

#include "support/testing.h"

stream_end open_stream_end(ls_tls_context *context, ls_tls_side side)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    REQUIRE(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    ls_tls *tls = ls_tls_create(context, pair[0], side);
    REQUIRE(tls);
    return (stream_end){tls, pair[1]};
}

size_t pass_piece(stream_end from, stream_end to, size_t most)
{
    char piece[MOST_PIECE];
    const ssize_t size = read(from.far, piece, most);
    if (size <= 0) return 0;
    REQUIRE(write(to.far, piece, (size_t)size) == size);
    return (size_t)size;
}

void shake_ends(stream_end dialler, stream_end listener)
{
    do {
        (void)ls_tls_shake(dialler.tls);
        (void)pass_piece(dialler, listener, MOST_PIECE);
        (void)ls_tls_shake(listener.tls);
    } while (pass_piece(listener, dialler, MOST_PIECE));
}

void free_connection(ls_connection *conn)
{
    ls_tls_destroy(conn->tls);
    ls_buffer_release(&conn->in.bytes);
    ls_buffer_release(&conn->out.bytes);
    ls_buffer_release(&conn->inbox.bytes);
    free(conn);
}
