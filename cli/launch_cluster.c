#include "launch_cluster.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Below the ports that the kernel hands out, or one task's connection could take another's port
 * before that one listens. */
enum { FIRST_PORT = 10000, PORT_COUNT = 10000 };

static int bound_socket(int family, const void *address, socklen_t size)
{
    const int made = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (made < 0 || bind(made, address, size) == 0) return made;
    const int cause = errno;
    (void)close(made);
    errno = cause;
    return -1;
}

/* The port itself must stay free for its task. Other launches, and the runner of test
 * combinations, keep off it while this abstract name is held. */
static int claim_port(unsigned port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    (void)snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "lockstep-port-%u", port);
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int probe = bound_socket(AF_INET, &address, sizeof address);
    if (probe < 0) return -1;
    (void)close(probe);
    return bound_socket(AF_UNIX, &name, sizeof name);
}

ls_status claim_ports(local_cluster *cluster, size_t count, ls_error *err)
{
    unsigned next = cluster->count > 0 ? cluster->ports[cluster->count - 1] - FIRST_PORT + 1
                                       : (unsigned)getpid() * 97;
    release_ports(cluster);
    for (size_t tried = 0; cluster->count < count && tried < PORT_COUNT; tried++) {
        const unsigned port = FIRST_PORT + next++ % PORT_COUNT;
        const int claim = claim_port(port);
        if (claim < 0 && errno != EADDRINUSE) break;
        if (claim < 0) continue;
        cluster->ports[cluster->count] = port;
        cluster->claims[cluster->count++] = claim;
    }
    if (cluster->count == count) return LS_OK;
    return fail(err, LS_IO_ERROR, "cannot find %zu free ports from %d to %d on 127.0.0.1: %s",
                count, FIRST_PORT, FIRST_PORT + PORT_COUNT - 1, strerror(errno));
}

void release_ports(local_cluster *cluster)
{
    while (cluster->count > 0)
        (void)close(cluster->claims[--cluster->count]);
}

ls_status export_job_token(ls_error *err)
{
    const char *given = getenv("LOCKSTEP_JOB_TOKEN");
    if (given && *given) return LS_OK;
    unsigned char secret[32];
    char text[2 * sizeof secret + 1];
    if (getrandom(secret, sizeof secret, 0) != (ssize_t)sizeof secret)
        return fail(err, LS_IO_ERROR, "cannot make a job token: %s; set LOCKSTEP_JOB_TOKEN",
                    strerror(errno));
    for (size_t i = 0; i < sizeof secret; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", secret[i]);
    if (setenv("LOCKSTEP_JOB_TOKEN", text, 1) == 0) return LS_OK;
    return fail(err, LS_OUT_OF_MEMORY, "out of memory");
}

ls_status export_tf_config(const launch_plan *plan, const local_cluster *cluster, size_t number,
                           ls_error *err)
{
    char text[200 + MOST_TASKS * sizeof "\"127.0.0.1:65535\", "];
    size_t used = (size_t)snprintf(text, sizeof text, "{\"cluster\": {");
    for (size_t i = 0; i < cluster->count; i++) {
        const task_name each = name_task(plan, i);
        if (each.index == 0)
            used += (size_t)snprintf(text + used, sizeof text - used, "%s\"%s\": [",
                                     i > 0 ? "], " : "", job_name(each.kind));
        used += (size_t)snprintf(text + used, sizeof text - used, "%s\"127.0.0.1:%u\"",
                                 each.index > 0 ? ", " : "", cluster->ports[i]);
    }
    const task_name self = name_task(plan, number);
    (void)snprintf(text + used, sizeof text - used,
                   "]}, \"task\": {\"type\": \"%s\", \"index\": %zu}}", job_name(self.kind),
                   self.index);
    if (setenv("TF_CONFIG", text, 1) == 0) return LS_OK;
    return fail(err, LS_OUT_OF_MEMORY, "out of memory");
}
