#include "cluster/cluster.h"

#include <arpa/inet.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "cluster/resolvers.h"

static ls_status resolve(const char *coordinator, const char *tpu_job, ls_cluster *cluster,
                         ls_error *err)
{
    static const ls_member alone = {
        .job = "localhost", .index = 0, .name = "/job:localhost/task:0"};
    *cluster =
        (ls_cluster){.trainers = &alone, .trainer_count = 1, .self = &alone, .neighbour_count = 1};
    if (tpu_job) cluster->tpu_job = ls_arena_format(&cluster->arena, "%s", tpu_job);
    LS_TRY(ls_arena_check(&cluster->arena, err));

    /* Checked even where it is not needed, so that a mistake shows in a trial on one machine. */
    ls_member given = {0};
    const ls_status status =
        coordinator ? ls_address_parse(&cluster->arena, coordinator, &given, err) : LS_OK;
    if (status != LS_OK) {
        ls_error_prefix(err, "--coordinator");
        return status;
    }
    /* TF_CONFIG is written for this very process, whatever launcher runs around it. */
    LS_TRY(ls_resolve_tf_config(cluster, err));
    return cluster->source ? LS_OK : ls_resolve_launcher(&given, cluster, err);
}

ls_status ls_cluster_resolve(const char *coordinator, ls_cluster *cluster, ls_error *err)
{
    return resolve(coordinator, NULL, cluster, err);
}

ls_status ls_cluster_resolve_for_tpu(const char *coordinator, const char *job, ls_cluster *cluster,
                                     ls_error *err)
{
    LS_TRY(resolve(coordinator, job ? job : "", cluster, err));
    if (!*cluster->tpu_job) cluster->tpu_job = LS_USUAL_TPU_JOB;
    return LS_OK;
}

void ls_cluster_release(ls_cluster *cluster)
{
    if (!cluster) return;
    ls_arena_release(&cluster->arena);
    *cluster = (ls_cluster){0};
}

static bool is_host_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           (c && strchr(".-_:%", c));
}

ls_status ls_host_parse(ls_arena *arena, ls_text text, const char **out, ls_error *err)
{
    enum { LONGEST_HOST = 255 };
    ls_text host = text;
    if (host.length >= 2 && host.bytes[0] == '[' && host.bytes[host.length - 1] == ']')
        host = (ls_text){host.bytes + 1, host.length - 2};
    /* One colon is a port's. An IPv6 address has at least two. */
    bool valid = host.length > 0 && host.length <= LONGEST_HOST;
    size_t colons = 0;
    for (size_t i = 0; valid && i < host.length; i++) {
        valid = is_host_character(host.bytes[i]);
        colons += host.bytes[i] == ':';
    }
    if (!valid || colons == 1)
        return ls_refuse(err, "'%.*s' is not a host name or an IP address", LS_QUOTED(text));
    *out = ls_arena_text(arena, host.bytes, host.length);
    return ls_arena_check(arena, err);
}

ls_status ls_address_parse(ls_arena *arena, const char *text, ls_member *member, ls_error *err)
{
    const ls_text whole = ls_text_of(text);
    /* TensorFlow's layers are grpc, grpc+verbs and the like. */
    const char *layer_end = strncmp(text, "grpc", 4) == 0 ? strstr(text, "://") : NULL;
    if (layer_end) text = layer_end + 3;
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || strchr(colon, ']') || strchr(text, '/'))
        return ls_refuse(err, "'%.*s' is not HOST:PORT", LS_QUOTED(whole));
    if (text[0] != '[' && strchr(text, ':') != colon)
        return ls_refuse(
            err, "'%.*s' is not HOST:PORT; put an IPv6 address in brackets, as in [::1]:2222",
            LS_QUOTED(whole));
    size_t port = 0;
    if (!ls_parse_count(ls_text_of(colon + 1), LS_LAST_PORT, &port) || port == 0)
        return ls_refuse(err, "the port of '%.*s' must be from 1 to %d", LS_QUOTED(whole),
                         LS_LAST_PORT);
    member->port = ls_arena_format(arena, "%zu", port);
    return ls_host_parse(arena, (ls_text){text, (size_t)(colon - text)}, &member->host, err);
}

bool ls_is_loopback(const char *host)
{
    unsigned char bytes[4];
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, bytes) == 1 && bytes[0] == 127);
}

bool ls_same_host(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0 || (ls_is_loopback(a) && ls_is_loopback(b));
}

static size_t cpus_of(pid_t process)
{
    cpu_set_t allowed[8]; /* one set holds only 1,024 cores */
    if (process <= 0 || sched_getaffinity(process, sizeof allowed, allowed) != 0) return 0;
    return (size_t)CPU_COUNT_S(sizeof allowed, allowed);
}

size_t ls_parent_cpus(void)
{
    return cpus_of(getppid());
}

size_t ls_group_parent_cpus(void)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%ld", (long)getpgrp());
    const ls_first_line line = ls_read_first_line(path, "stat");
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end = strrchr(line.text, ')');
    if (!name_end || strlen(name_end) < 5) return ls_parent_cpus();
    return cpus_of((pid_t)strtol(name_end + 4, NULL, 10));
}

size_t ls_neighbour_count(size_t tasks, size_t cpus)
{
    const size_t own = cpus_of(getpid());
    /* To the nearest, since an uneven split gives some tasks a little more than their share. */
    if (own > 0 && own < cpus) tasks = (tasks * own + cpus / 2) / cpus;
    return ls_max(tasks, 1);
}
