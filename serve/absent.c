/* Stands for the server in a build that lacks its libraries. */
#include <stdio.h>

#include "serve.h"

ls_status serve(const char *path, const ls_settings *settings, serve_listener listener,
                ls_error *err)
{
    (void)path, (void)settings, (void)listener;
    (void)snprintf(err->message, sizeof err->message,
                   "this build has no server; install libevent-dev, libssl-dev and "
                   "libsimdjson-dev, and build again");
    return err->status = LS_UNSUPPORTED;
}
