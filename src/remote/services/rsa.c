#include "remote/services/rsa.h"

#ifdef LS_HAVE_CURL

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/numbers.h"
#include "base/os/symbols.h"

// clang-format off
#define FUNCTIONS(each) \
    each(BIO_new_mem_buf) each(BIO_free) each(PEM_read_bio_PrivateKey) each(EVP_PKEY_free) \
    each(EVP_MD_CTX_new) each(EVP_MD_CTX_free) each(EVP_sha256) each(EVP_DigestSignInit) \
    each(EVP_DigestSign)
// clang-format on

typedef struct libcrypto {
#define MEMBER(name) __typeof__(name) *(name);
    FUNCTIONS(MEMBER)
#undef MEMBER
} libcrypto;

enum { LONGEST_SIGNATURE = 1024 };

ls_status ls_rsa_sign(const char *pem, ls_text message, ls_arena *arena, ls_text *out,
                      ls_error *err)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(libcrypto, name)},
        FUNCTIONS(ENTRY)
#undef ENTRY
    };
    libcrypto api;
    void *handle = dlopen("libcrypto.so.3", RTLD_NOW | RTLD_LOCAL);
    if (!ls_symbols_find(handle, functions, LS_COUNT(functions), &api))
        return ls_fail(err, LS_UNSUPPORTED,
                       "cannot load libcrypto (%s); install it, as Debian's libssl3", dlerror());
    size_t size = LONGEST_SIGNATURE;
    unsigned char *signature = LS_NEW(arena, unsigned char, size);
    LS_TRY(ls_arena_check(arena, err));

    char no_password[] = ""; /* or it would ask for one on the terminal */
    BIO *text = api.BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = text ? api.PEM_read_bio_PrivateKey(text, NULL, NULL, no_password) : NULL;
    EVP_MD_CTX *context = api.EVP_MD_CTX_new();
    const bool done = key && context &&
                      api.EVP_DigestSignInit(context, NULL, api.EVP_sha256(), NULL, key) == 1 &&
                      api.EVP_DigestSign(context, signature, &size,
                                         (const unsigned char *)message.bytes, message.length) == 1;
    api.EVP_MD_CTX_free(context);
    api.EVP_PKEY_free(key);
    (void)api.BIO_free(text);
    *out = (ls_text){(const char *)signature, size};
    return done ? LS_OK : ls_refuse(err, "its private_key cannot sign; make a new key");
}

#else

ls_status ls_rsa_sign(const char *pem, ls_text message, ls_arena *arena, ls_text *out,
                      ls_error *err)
{
    (void)pem, (void)message, (void)arena, (void)out;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this lockstep was built without object storage; install libcurl4-openssl-dev "
                   "and libssl-dev, and build again");
}

#endif
