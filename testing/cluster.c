#include "cluster.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Below the ports that the kernel hands out, or one task's connection could take another's port
 * before that one listens. */
enum { FIRST_PORT = 10000, PORT_COUNT = 10000 };

ls_test_task ls_test_task_at(const ls_test_needs *needs, size_t number)
{
    const size_t chiefs = (size_t)needs->of[LS_NEED_CHIEF];
    const size_t trainers = chiefs + (size_t)needs->of[LS_NEED_WORKERS];
    if (number < chiefs) return (ls_test_task){"chief", number};
    if (number < trainers) return (ls_test_task){"worker", number - chiefs};
    return (ls_test_task){"ps", number - trainers};
}

bool ls_test_task_find(const ls_test_needs *needs, ls_test_task task, size_t *number)
{
    for (*number = 0; task.type && *number < (size_t)ls_test_task_count(needs); ++*number) {
        const ls_test_task each = ls_test_task_at(needs, *number);
        if (strcmp(each.type, task.type) == 0 && each.index == task.index) return true;
    }
    return false;
}

static int bound_socket(int family, const void *address, socklen_t size)
{
    const int made = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (made < 0 || bind(made, address, size) == 0) return made;
    const int cause = errno;
    (void)close(made);
    errno = cause;
    return -1;
}

/* The port itself must stay free for its task. Other runners, and `lockstep launch`, keep off it
 * while this abstract name is held. */
static int claim_port(uint16_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    (void)snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "lockstep-port-%d", port);
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int probe = bound_socket(AF_INET, &address, sizeof address);
    if (probe < 0) return -1;
    (void)close(probe);
    return bound_socket(AF_UNIX, &name, sizeof name);
}

void ls_test_cluster_open(ls_test_cluster *cluster, size_t count, ls_error *failure)
{
    *cluster = (ls_test_cluster){0};
    uint32_t random[9]; /* the token, and where to look for ports */
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random) {
        ls_test_fail(failure, LS_IO_ERROR, "cannot make a job token: %s", strerror(errno));
        return;
    }
    for (size_t i = 0; i < 8; i++)
        (void)snprintf(cluster->token + 8 * i, 9, "%08x", (unsigned)random[i]);
    for (size_t tried = 0; cluster->count < count && tried < PORT_COUNT; tried++) {
        const uint16_t port = (uint16_t)(FIRST_PORT + (random[8] + tried) % PORT_COUNT);
        const int claim = claim_port(port);
        if (claim < 0 && errno != EADDRINUSE) break;
        if (claim < 0) continue;
        cluster->ports[cluster->count] = port;
        cluster->claims[cluster->count++] = claim;
    }
    if (cluster->count < count)
        ls_test_fail(failure, LS_IO_ERROR, "cannot find %zu free ports on 127.0.0.1: %s", count,
                     strerror(errno));
}

void ls_test_cluster_close(ls_test_cluster *cluster)
{
    while (cluster->count > 0)
        (void)close(cluster->claims[--cluster->count]);
}

bool ls_test_cluster_export(const ls_test_cluster *cluster, const ls_test_needs *needs,
                            size_t number)
{
    char text[200 + LS_TEST_MOST_TASKS * sizeof "\"127.0.0.1:65535\", "];
    size_t used = (size_t)snprintf(text, sizeof text, "{\"cluster\": {");
    for (size_t i = 0; i < cluster->count; i++) {
        const ls_test_task each = ls_test_task_at(needs, i);
        if (each.index == 0)
            used += (size_t)snprintf(text + used, sizeof text - used, "%s\"%s\": [",
                                     i > 0 ? "], " : "", each.type);
        used += (size_t)snprintf(text + used, sizeof text - used, "%s\"127.0.0.1:%d\"",
                                 each.index > 0 ? ", " : "", cluster->ports[i]);
    }
    const ls_test_task self = ls_test_task_at(needs, number);
    (void)snprintf(text + used, sizeof text - used,
                   "]}, \"task\": {\"type\": \"%s\", \"index\": %zu}}", self.type, self.index);
    return setenv("TF_CONFIG", text, 1) == 0 &&
           setenv("LOCKSTEP_JOB_TOKEN", cluster->token, 1) == 0;
}
