#include "comm/connection/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "comm/connection/token.h"

enum {
    RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
    RECORD_SLACK = 128, /* its header and tag, and a change of keys before it */
    /* For one system call. Larger batches save under a tenth of the CPU, and every peer has two. */
    BATCH_SIZE = 4 * (RECORD_SIZE + RECORD_SLACK),
    /* AES-GCM wears out after 2^24 records (RFC 8446, 5.5), and OpenSSL does not count them. */
    RECORDS_A_KEY = 1 << 16
};

/* These must never change, or two releases could not even tell each other that they differ. The
 * identity travels in clear. */
static const char suite[] = "TLS_AES_128_GCM_SHA256", purpose[] = "lockstep job token";
static const unsigned char suite_number[] = {0x13, 0x01}, identity[] = {'j', 'o', 'b'};

struct ls_tls_context {
    SSL_CTX *settings;
    unsigned char key[SHA256_DIGEST_LENGTH];
};

struct ls_tls {
    ls_tls_context *context;
    int socket;
    ls_tls_side side;
    ls_tls_state state;
    SSL *session;
    BIO *wire;    /* the encrypted bytes, in both directions */
    bool drained; /* all that was received has been read */
    bool closed;  /* no more will be received, because of `cause` or else by the peer's wish */
    int cause;
    size_t records;
};

static SSL_SESSION *shared_key(SSL *session)
{
    const ls_tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
    const SSL_CIPHER *cipher = SSL_CIPHER_find(session, suite_number);
    SSL_SESSION *key = SSL_SESSION_new();
    if (key && cipher && SSL_SESSION_set1_master_key(key, context->key, sizeof context->key) &&
        SSL_SESSION_set_cipher(key, cipher) &&
        SSL_SESSION_set_protocol_version(key, TLS1_3_VERSION))
        return key;
    SSL_SESSION_free(key);
    return NULL;
}

static int offer_key(SSL *session, const EVP_MD *digest, const unsigned char **name, size_t *size,
                     SSL_SESSION **key)
{
    (void)digest; /* there is only one suite */
    *name = identity;
    *size = sizeof identity;
    *key = shared_key(session);
    return *key != NULL;
}

static int find_key(SSL *session, const unsigned char *name, size_t size, SSL_SESSION **key)
{
    const bool ours = size == sizeof identity && memcmp(name, identity, size) == 0;
    *key = ours ? shared_key(session) : NULL;
    return *key != NULL;
}

static bool configure(ls_tls_context *context, ls_text token)
{
    /* A program may exit while an endpoint's thread still uses the library. */
    (void)OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    SSL_CTX *settings = context->settings = SSL_CTX_new(TLS_method());
    if (!settings) return false;
    /* The system's openssl.cnf may have allowed a handshake with no forward secrecy. */
    (void)SSL_CTX_clear_options(settings, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    (void)SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(settings, offer_key);
    SSL_CTX_set_psk_find_session_callback(settings, find_key);
    return SSL_CTX_set_app_data(settings, context) &&
           SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(settings, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(settings, suite) && SSL_CTX_set_num_tickets(settings, 0) &&
           SSL_CTX_set_block_padding(settings, 0) && /* the slack has no room for any */
           /* HKDF's extraction */
           HMAC(EVP_sha256(), purpose, sizeof purpose - 1, (const unsigned char *)token.bytes,
                token.length, context->key, NULL);
}

ls_status ls_tls_context_create(ls_tls_context **out, ls_error *err)
{
    *out = NULL;
    ls_tls_context *context = calloc(1, sizeof *context);
    if (!context) return ls_fail_memory(err);
    ls_token token;
    ls_status status = ls_token_read(&token, err);
    if (status == LS_OK && !configure(context, token.text)) {
        const char *reason = ERR_reason_error_string(ERR_peek_error());
        status = ls_fail(err, LS_UNSUPPORTED, "OpenSSL cannot set up %s (%s); check openssl.cnf",
                         suite, reason ? reason : "no reason given");
        ERR_clear_error();
    }
    explicit_bzero(&token, sizeof token);
    if (status == LS_OK)
        *out = context;
    else
        ls_tls_context_destroy(context);
    return status;
}

void ls_tls_context_destroy(ls_tls_context *context)
{
    if (!context) return;
    SSL_CTX_free(context->settings);
    explicit_bzero(context->key, sizeof context->key);
    free(context);
}

ls_tls *ls_tls_create(ls_tls_context *context, int socket, ls_tls_side side)
{
    ls_tls *tls = malloc(sizeof *tls);
    if (tls)
        *tls = (ls_tls){.context = context, .socket = socket, .side = side};
    else
        (void)close(socket);
    return tls;
}

/* It sends no close_notify: what travels in a stream says itself where it ends. */
void ls_tls_destroy(ls_tls *tls)
{
    if (!tls) return;
    (void)shutdown(tls->socket, SHUT_WR); /* a forked child may hold a copy */
    (void)close(tls->socket);
    SSL_free(tls->session);
    (void)BIO_free(tls->wire);
    free(tls);
}

ls_tls_state ls_tls_state_of(const ls_tls *tls)
{
    return tls->state;
}

int ls_tls_socket(const ls_tls *tls)
{
    return tls->socket;
}

ls_status ls_tls_check(const ls_tls *tls, const char *own, const char *peer, ls_error *err)
{
    if (tls->state <= LS_TLS_READY) return LS_OK;
    if (tls->state == LS_TLS_GONE)
        return ls_fail(
            err, LS_IO_ERROR,
            "{peer:%s} is gone (%s): it has probably crashed or been killed; see its log", peer,
            tls->cause ? strerror(tls->cause) : "Connection closed");
    if (tls->state == LS_TLS_NO_MEMORY)
        return ls_fail(err, LS_OUT_OF_MEMORY,
                       "{peer:%s} ran out of memory while talking to {peer:%s}", own, peer);
    return ls_fail(err, LS_IO_ERROR,
                   "bytes between {peer:%s} and {peer:%s} were changed on the way, so their "
                   "connection has ended; check the network between them",
                   peer, own);
}

size_t ls_tls_unsent(const ls_tls *tls)
{
    return tls->wire ? BIO_ctrl_pending(tls->wire) : 0;
}

bool ls_tls_flush(ls_tls *tls)
{
    while (ls_tls_unsent(tls) > 0) {
        char *bytes = NULL;
        const int size = BIO_nread0(tls->wire, &bytes);
        const ssize_t sent = send(tls->socket, bytes, (size_t)size, MSG_NOSIGNAL);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR)) return false;
        if (sent < 0) (void)shutdown(tls->socket, SHUT_RDWR);
        (void)BIO_nread(tls->wire, &bytes, sent < 0 ? size : (int)sent);
        if (sent >= 0 && sent < size) return false;
    }
    return true;
}

void ls_tls_receive(ls_tls *tls)
{
    if (!tls->wire || tls->closed || BIO_ctrl_get_write_guarantee(tls->wire) == 0) return;
    char *room = NULL;
    const int size = BIO_nwrite0(tls->wire, &room);
    const ssize_t got = recv(tls->socket, room, (size_t)size, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got < 0) tls->cause = errno;
    if (got > 0) (void)BIO_nwrite(tls->wire, &room, (int)got);
    tls->closed = got <= 0;
    tls->drained = false;
}

static ls_tls_state state_after(int reason)
{
    switch (reason) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER: /* how OpenSSL 3.0 tells the dialler of that */
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR: return LS_TLS_OTHER_TOKEN;
    case ERR_R_MALLOC_FAILURE: return LS_TLS_NO_MEMORY;
    default: return LS_TLS_GARBLED;
    }
}

/* Notes why a call of OpenSSL's did not succeed. */
static void stop(ls_tls *tls, int result)
{
    if (SSL_get_error(tls->session, result) == SSL_ERROR_WANT_READ) {
        tls->drained = true;
        if (tls->closed) tls->state = LS_TLS_GONE;
        return;
    }
    tls->state = state_after(ERR_GET_REASON(ERR_peek_error()));
    ERR_clear_error();
    (void)ls_tls_flush(tls); /* the alert */
}

static bool begin(ls_tls *tls)
{
    BIO *inner = NULL;
    tls->session = SSL_new(tls->context->settings);
    if (!tls->session || !BIO_new_bio_pair(&inner, BATCH_SIZE, &tls->wire, BATCH_SIZE))
        return false;
    SSL_set_bio(tls->session, inner, inner);
    /* No authority is trusted, so a listener that shows a certificate gets no further. */
    const bool dials = tls->side == LS_DIALLER;
    SSL_set_verify(tls->session, dials ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    (dials ? SSL_set_connect_state : SSL_set_accept_state)(tls->session);
    return true;
}

ls_tls_state ls_tls_shake(ls_tls *tls)
{
    if (tls->state == LS_TLS_UNKNOWN && !tls->session && !begin(tls)) tls->state = LS_TLS_NO_MEMORY;
    ls_tls_receive(tls);
    if (tls->state >= LS_TLS_READY) return tls->state;
    ERR_clear_error();
    const int result = SSL_do_handshake(tls->session);
    if (ls_tls_unsent(tls) > 0) tls->state = LS_TLS_PROVING;
    if (result != 1)
        stop(tls, result);
    else /* to OpenSSL, using a pre-shared key is resuming a session */
        tls->state = SSL_session_reused(tls->session) ? LS_TLS_READY : LS_TLS_GARBLED;
    (void)ls_tls_flush(tls); /* a new socket takes so few bytes whole */
    return tls->state;
}

size_t ls_tls_write(ls_tls *tls, const void *bytes, size_t size)
{
    size_t taken = 0;
    while (taken < size && tls->state == LS_TLS_READY) {
        const size_t part = ls_min(size - taken, RECORD_SIZE);
        if (ls_tls_unsent(tls) + part + RECORD_SLACK > BATCH_SIZE) return taken;
        const bool fresh = ++tls->records % RECORDS_A_KEY != 0 ||
                           SSL_key_update(tls->session, SSL_KEY_UPDATE_NOT_REQUESTED);
        if (!fresh || SSL_write(tls->session, (const char *)bytes + taken, (int)part) <= 0) {
            tls->state = LS_TLS_NO_MEMORY; /* there was room, and it touched no socket */
            ERR_clear_error();
            (void)shutdown(tls->socket, SHUT_RDWR);
        }
        taken += part;
    }
    return size;
}

size_t ls_tls_read(ls_tls *tls, void *bytes, size_t size)
{
    size_t have = 0;
    if (!tls->drained) ERR_clear_error();
    while (have < size && tls->state == LS_TLS_READY && !tls->drained) {
        size_t got = 0;
        if (!SSL_read_ex(tls->session, (char *)bytes + have, size - have, &got)) stop(tls, 0);
        have += got;
    }
    return have;
}
