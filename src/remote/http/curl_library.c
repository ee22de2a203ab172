#include "remote/http/curl_library.h"

#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/os/symbols.h"

/* The first that signs for S3 with a payload hash of the caller's. */
enum { OLDEST_VERSION = 0x075700 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ls_libcurl library;
static ls_error load_failure;

static struct {
    pthread_mutex_t lock;
    pid_t process;
    size_t count;
    CURL *handles[16];
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void load(void)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(ls_libcurl, name)},
        LS_LIBCURL_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *handle = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    const char *problem = NULL;
    if (!ls_symbols_find(handle, functions, LS_COUNT(functions), &library))
        problem = dlerror();
    else if (library.curl_version_info(CURLVERSION_NOW)->version_num < OLDEST_VERSION)
        problem = "it is too old";
    else if (library.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        problem = "it does not start";
    if (problem)
        ls_error_set(&load_failure, LS_UNSUPPORTED,
                     "cannot load libcurl (%s); install 7.87 or later, as Debian's libcurl4",
                     problem);
}

ls_status ls_libcurl_load(const ls_libcurl **out, ls_error *err)
{
    (void)pthread_once(&once, load);
    *out = &library;
    return ls_error_pass(err, &load_failure);
}

CURL *ls_libcurl_borrow(void)
{
    (void)pthread_mutex_lock(&idle.lock);
    /* A forked child must neither use its parent's connections nor say goodbye on them. */
    if (idle.process != getpid()) idle.count = 0;
    idle.process = getpid();
    CURL *handle = idle.count > 0 ? idle.handles[--idle.count] : NULL;
    (void)pthread_mutex_unlock(&idle.lock);
    return handle ? handle : library.curl_easy_init();
}

void ls_libcurl_give_back(CURL *handle, bool sound)
{
    library.curl_easy_reset(handle);
    (void)pthread_mutex_lock(&idle.lock);
    const bool kept = sound && idle.count < LS_COUNT(idle.handles);
    if (kept) idle.handles[idle.count++] = handle;
    (void)pthread_mutex_unlock(&idle.lock);
    if (!kept) library.curl_easy_cleanup(handle);
}
