/* What TLS keeps from whoever sits between two tasks. */
#include <stdlib.h>
#include <unistd.h>

#include "comm/stream_pair.h"
#include "comm/task_group.h"

static const char message[] = "the weights";

typedef struct pair {
    stream_end dialler, listener;
} pair;

static ls_tls_context *context_with(const char *token)
{
    ls_tls_context *context = NULL;
    REQUIRE(setenv("LOCKSTEP_JOB_TOKEN", token, 1) == 0);
    OK(ls_tls_context_create(&context, &err));
    return context;
}

static pair open_pair(ls_tls_context *dialler, ls_tls_context *listener)
{
    return (pair){open_stream_end(dialler, LS_DIALLER), open_stream_end(listener, LS_LISTENER)};
}

static void close_pair(pair two)
{
    ls_tls_destroy(two.dialler.tls);
    ls_tls_destroy(two.listener.tls);
    REQUIRE(close(two.dialler.far) == 0 && close(two.listener.far) == 0);
}

typedef struct capture {
    uint8_t bytes[4096];
    size_t size;
} capture;

static capture intercept(stream_end from)
{
    capture seen;
    const ssize_t size = read(from.far, seen.bytes, sizeof seen.bytes);
    REQUIRE(size > 0);
    seen.size = (size_t)size;
    return seen;
}

static void inject(stream_end to, const capture *seen)
{
    REQUIRE(write(to.far, seen->bytes, seen->size) == (ssize_t)seen->size);
}

static capture send_message(stream_end from)
{
    REQUIRE(ls_tls_write(from.tls, message, sizeof message) == sizeof message);
    REQUIRE(ls_tls_flush(from.tls));
    return intercept(from);
}

/* It gives the message or nothing. */
static bool arrives(stream_end to, const capture *seen)
{
    char got[sizeof message];
    inject(to, seen);
    (void)ls_tls_shake(to.tls);
    const size_t size = ls_tls_read(to.tls, got, sizeof got);
    REQUIRE(size == 0 || (size == sizeof got && memcmp(got, message, size) == 0));
    return size > 0;
}

TEST(another_token_gets_only_an_alert)
{
    ls_tls_context *right = context_with("the right long token"),
                   *wrong = context_with("the wrong long token");
    const pair two = open_pair(wrong, right);
    (void)ls_tls_shake(two.dialler.tls);
    (void)pass_piece(two.dialler, two.listener, MOST_PIECE);
    assert_int_equal(ls_tls_shake(two.listener.tls), LS_TLS_OTHER_TOKEN);
    assert_int_equal(pass_piece(two.listener, two.dialler, MOST_PIECE), 7);
    assert_int_equal(ls_tls_shake(two.dialler.tls), LS_TLS_OTHER_TOKEN);
    close_pair(two);
    ls_tls_context_destroy(right);
    ls_tls_context_destroy(wrong);
}

TEST(any_changed_byte_ends_the_stream)
{
    ls_tls_context *context = context_with("the right long token");
    for (size_t at = 0, size = 1; at < size; at++) {
        const pair two = open_pair(context, context);
        shake_ends(two.dialler, two.listener);
        capture seen = send_message(two.dialler);
        assert_null(memmem(seen.bytes, seen.size, message, strlen(message)));
        size = seen.size;
        seen.bytes[at] ^= 1;
        /* A length that has grown shows only when so many more have come. */
        bool came = arrives(two.listener, &seen);
        for (size_t more = 0; more < 10; more++) {
            seen = send_message(two.dialler);
            came |= arrives(two.listener, &seen);
        }
        assert_false(came);
        REFUSED(ls_tls_check(two.listener.tls, "a", "b", &err), LS_IO_ERROR, "changed on the way");
        close_pair(two);
    }
    ls_tls_context_destroy(context);
}

TEST(nothing_can_be_played_again)
{
    ls_tls_context *context = context_with("the right long token");
    const pair two = open_pair(context, context), later = open_pair(context, context);
    (void)ls_tls_shake(two.dialler.tls);
    const capture hello = intercept(two.dialler);
    /* The extension psk_key_exchange_modes, with only the mode that has forward secrecy. */
    assert_non_null(memmem(hello.bytes, hello.size, "\0\x2d\0\2\1\1", 6));
    assert_false(arrives(two.listener, &hello));
    (void)pass_piece(two.listener, two.dialler, MOST_PIECE);
    assert_int_equal(ls_tls_shake(two.dialler.tls), LS_TLS_READY);
    const capture proof_and_message = send_message(two.dialler), next = send_message(two.dialler);
    assert_true(arrives(two.listener, &proof_and_message) && arrives(two.listener, &next));

    assert_false(arrives(two.listener, &next));
    assert_int_equal(ls_tls_state_of(two.listener.tls), LS_TLS_GARBLED);
    assert_false(arrives(later.listener, &hello) || arrives(later.listener, &proof_and_message));
    assert_int_equal(ls_tls_state_of(later.listener.tls), LS_TLS_GARBLED);
    close_pair(two);
    close_pair(later);
    ls_tls_context_destroy(context);
}

TEST(a_long_stream_changes_its_keys)
{
    enum { AT_ONCE = 64, RECORD = 1 + 22, KEY_UPDATE = 5 + 22 };
    ls_tls_context *context = context_with("the right long token");
    const pair two = open_pair(context, context);
    shake_ends(two.dialler, two.listener);
    size_t beyond_the_records = 0;
    for (size_t round = 0; round < 1100; round++) {
        uint8_t sent[AT_ONCE], got[AT_ONCE];
        for (size_t i = 0; i < AT_ONCE; i++) {
            sent[i] = (uint8_t)(round + i);
            REQUIRE(ls_tls_write(two.dialler.tls, &sent[i], 1) == 1);
        }
        REQUIRE(ls_tls_flush(two.dialler.tls));
        beyond_the_records +=
            pass_piece(two.dialler, two.listener, MOST_PIECE) - (size_t)AT_ONCE * RECORD;
        ls_tls_receive(two.listener.tls);
        REQUIRE(ls_tls_read(two.listener.tls, got, AT_ONCE) == AT_ONCE);
        REQUIRE(memcmp(got, sent, AT_ONCE) == 0);
    }
    assert_int_equal(beyond_the_records, KEY_UPDATE);
    close_pair(two);
    ls_tls_context_destroy(context);
}

RUN_NETWORK_TESTS(CASE(another_token_gets_only_an_alert), CASE(any_changed_byte_ends_the_stream),
                  CASE(nothing_can_be_played_again), CASE(a_long_stream_changes_its_keys))
