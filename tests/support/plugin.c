#include "support/plugin.h"

#include <stdio.h>
#include <unistd.h>

#include "cluster/resolvers.h"
#include "support/testing.h"

const char *require_plugin(void)
{
    enum { SKIPPED = 77 };
    const char *path = ls_environment("LOCKSTEP_PJRT_PLUGIN");
    if (path) return path;
    (void)puts("skipped: there is no PJRT plugin; 'make pjrt' installs one from PyPI");
    (void)fflush(stdout);
    (void)remove_scratch(NULL);
    _exit(SKIPPED);
}

size_t real_gpus(void)
{
    const char *given = ls_environment("LOCKSTEP_TEST_GPUS");
    return given ? strtoul(given, NULL, 10) : 0;
}

const ls_client *connect_to_plugin(void)
{
    const ls_client *client = NULL;
    const ls_client_request request = {LS_DEVICE_TPU, require_plugin(),
                                       real_gpus() ? "" : "cpu_device_count=8", 0, 1};
    OK(ls_client_connect(&request, &client, &err));
    REQUIRE(client->count == (real_gpus() ? real_gpus() : 8));
    return client;
}
