#include "data/io/archive_library.h"

#include <pthread.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/os/symbols.h"

#ifdef LS_LIBARCHIVE_IS_LINKED

ls_status ls_libarchive_load(const char *file, const ls_libarchive **out, ls_error *err)
{
    static const ls_libarchive library = {
#define ENTRY(name) name,
        LS_LIBARCHIVE_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    (void)file, (void)err;
    *out = &library;
    return LS_OK;
}

#else

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ls_libarchive library;
static ls_error load_failure;

static void load(void)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(ls_libarchive, name)},
        LS_LIBARCHIVE_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *handle = dlopen("libarchive.so.13", RTLD_NOW | RTLD_LOCAL);
    if (!ls_symbols_find(handle, functions, LS_COUNT(functions), &library))
        ls_error_set(&load_failure, LS_UNSUPPORTED,
                     "cannot load libarchive (%s); install it, as Debian's libarchive13",
                     dlerror());
}

ls_status ls_libarchive_load(const char *file, const ls_libarchive **out, ls_error *err)
{
    (void)pthread_once(&once, load);
    *out = &library;
    if (ls_error_pass(err, &load_failure) != LS_OK) ls_error_prefix(err, "{file:%s}", file);
    return load_failure.status;
}

#endif
