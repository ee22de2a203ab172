#include "http/tls.h"

#include <openssl/err.h>

static ls_status refuse_file(const char *path, const char *wanted, ls_error *err)
{
    const unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return FAIL_AS(err, LS_IO_ERROR, "cannot use %s (%s); it must hold %s", path,
                   reason ? reason : "no reason is given", wanted);
}

static ls_status configure(const serve_options *options, SSL_CTX *context, ls_error *err)
{
    static char no_password[] = ""; /* or OpenSSL would ask at the terminal */
    const char *key = options->tls_key ? options->tls_key : options->tls_cert;
    SSL_CTX_set_default_passwd_cb_userdata(context, no_password);
    (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    (void)SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
    if (SSL_CTX_use_certificate_chain_file(context, options->tls_cert) != 1)
        return refuse_file(options->tls_cert, "certificates in PEM, the server's first", err);
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file(key, "the certificate's private key in PEM, with no password", err);
    return LS_OK;
}

ls_status tls_load(const serve_options *options, SSL_CTX **context, ls_error *err)
{
    if (!options->tls_cert) return LS_OK;
    SSL_CTX *made = SSL_CTX_new(TLS_server_method());
    const ls_status status = made ? configure(options, made, err) : FAIL_MEMORY(err);
    SSL_CTX_free(status == LS_OK ? *context : made);
    if (status == LS_OK) *context = made;
    return status;
}
