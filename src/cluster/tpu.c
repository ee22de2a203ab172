#include "cluster/tpu.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "cluster/resolvers.h"

/* The user's gcloud has their credentials, so we need none. */

static ls_status spawn(char *const *words, const int outputs[2], pid_t *child, ls_error *err)
{
    posix_spawn_file_actions_t files;
    if (posix_spawn_file_actions_init(&files) != 0) return ls_fail_memory(err);
    int error = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (error == 0) error = posix_spawn_file_actions_adddup2(&files, outputs[0], STDOUT_FILENO);
    if (error == 0) error = posix_spawn_file_actions_adddup2(&files, outputs[1], STDERR_FILENO);
    if (error == 0) error = posix_spawnp(child, words[0], &files, NULL, words, environ);
    (void)posix_spawn_file_actions_destroy(&files);
    if (error == 0) return LS_OK;
    return ls_fail(err, LS_NOT_FOUND,
                   "cannot run gcloud (%s); put it on PATH, or give --tpu the hosts' addresses",
                   strerror(error));
}

static ls_status quote_complaint(int descriptor, ls_error *err)
{
    char text[300] = "";
    const ssize_t length = pread(descriptor, text, sizeof text - 1, 0);
    for (ssize_t i = 0; i < length; i++)
        if (text[i] == '\n') text[i] = i + 1 < length ? ' ' : '\0';
    return ls_fail(err, LS_IO_ERROR, "gcloud failed; check the name, --zone and --project: %s",
                   text);
}

static ls_status run(char *const *words, const int outputs[2], double timeout, ls_error *err)
{
    pid_t child = 0, ended = 0;
    int outcome = 0;
    LS_TRY(spawn(words, outputs, &child, err));
    const double deadline = ls_now() + timeout;
    while ((ended = waitpid(child, &outcome, WNOHANG)) == 0 && ls_now() < deadline)
        ls_nap();
    if (ended != 0) return outcome == 0 ? LS_OK : quote_complaint(outputs[1], err);
    (void)kill(child, SIGKILL);
    (void)waitpid(child, NULL, 0);
    return ls_fail(err, LS_IO_ERROR, "gcloud did not answer in %g s; raise --timeout", timeout);
}

static ls_status read_hosts(const json_t *node, ls_arena *arena, const char **out, ls_error *err)
{
    const json_t *endpoints = json_object_get(node, "networkEndpoints");
    const char *state = ls_json_text(node, "state");
    if (state && strcmp(state, "READY") != 0)
        return ls_fail(err, LS_IO_ERROR, "it is %.40s, and not READY", state);
    *out = NULL;
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        const char *address = ls_json_text(json_array_get(endpoints, i), "ipAddress");
        *out = address
                   ? ls_arena_format(arena, "%s%s%s", *out ? *out : "", *out ? "," : "", address)
                   : NULL;
        if (!*out) break;
    }
    LS_TRY(ls_arena_check(arena, err));
    return *out ? LS_OK
                : ls_fail(err, LS_IO_ERROR, "gcloud's answer does not list its networkEndpoints");
}

static ls_status ask(char *const *words, double timeout, ls_arena *arena, const char **out,
                     ls_error *err)
{
    const int outputs[] = {memfd_create("gcloud", MFD_CLOEXEC),
                           memfd_create("gcloud", MFD_CLOEXEC)};
    ls_status status = outputs[0] < 0 || outputs[1] < 0 ? ls_system_error(err, "run", "gcloud")
                                                        : run(words, outputs, timeout, err);
    if (status == LS_OK) {
        (void)lseek(outputs[0], 0, SEEK_SET);
        json_t *node = json_loadfd(outputs[0], 0, NULL);
        status = read_hosts(node, arena, out, err);
        json_decref(node);
    }
    for (size_t i = 0; i < 2; i++)
        if (outputs[i] >= 0) (void)close(outputs[i]);
    return status;
}

/* Asks gcloud for a Cloud TPU's addresses, and gives them with commas between. The zone and the
 * project may be NULL, for gcloud's own. The process remembers the answer. */
static ls_status gcloud_find_hosts(const char *name, const char *zone, const char *project,
                                   double timeout, ls_arena *arena, const char **out, ls_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *answers;
    static const char *const fixed[] = {"gcloud", "compute",  "tpus",
                                        "tpu-vm", "describe", "--format=json"};
    char *words[sizeof fixed / sizeof *fixed + 4] = {0};
    size_t count = 0;
    for (; count < sizeof fixed / sizeof *fixed; count++)
        words[count] = ls_arena_format(arena, "%s", fixed[count]);
    if (zone) words[count++] = ls_arena_format(arena, "--zone=%s", zone);
    if (project) words[count++] = ls_arena_format(arena, "--project=%s", project);
    words[count] = ls_arena_format(arena, "%s", name);
    const char *question =
        ls_arena_format(arena, "%s %s %s", name, zone ? zone : "", project ? project : "");
    LS_TRY(ls_arena_check(arena, err));

    (void)pthread_mutex_lock(&lock);
    if (!answers) answers = json_object();
    const char *known = ls_json_text(answers, question);
    if (known) *out = ls_arena_format(arena, "%s", known);
    const ls_status status =
        known ? ls_arena_check(arena, err) : ask(words, timeout, arena, out, err);
    if (!known && status == LS_OK) (void)json_object_set_new(answers, question, json_string(*out));
    (void)pthread_mutex_unlock(&lock);
    return status;
}

static unsigned long read_pci_number(const char *directory, const char *device, const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", directory, device);
    return strtoul(ls_read_first_line(path, name).text, NULL, 16);
}

/* Google's network cards have the same vendor, so the models are listed: v2 to TPU 8. */
static bool has_chips(const char *directory)
{
    static const unsigned long google = 0x1ae0,
                               models[] = {0x27, 0x56, 0x5e, 0x62, 0x63, 0x6f, 0x76, 0x7c, 0x83};
    DIR *listing = opendir(directory);
    bool found = false;
    for (const struct dirent *each = NULL; listing && !found && (each = readdir(listing));) {
        if (read_pci_number(directory, each->d_name, "vendor") != google) continue;
        const unsigned long model = read_pci_number(directory, each->d_name, "device");
        for (size_t i = 0; i < LS_COUNT(models); i++)
            found |= model == models[i];
    }
    if (listing) (void)closedir(listing);
    return found;
}

static const char *keep(ls_arena *arena, const char *text, const char *otherwise)
{
    return text && *text ? ls_arena_format(arena, "%s", text) : otherwise;
}

/* Puts the environment's name, if it has one, in the query. */
static ls_status read_environment(ls_tpu_query *query, ls_arena *arena, const char **source,
                                  ls_error *err)
{
    static const char *const variables[] = {"KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME"};
    for (size_t i = 0; i < LS_COUNT(variables); i++) {
        if (!ls_environment(variables[i])) continue;
        query->name = ls_environment(*source = variables[i]);
        return LS_OK;
    }
    const char *text = ls_environment("TPU_CONFIG");
    if (!text) return LS_OK;
    json_t *config = json_loads(text, 0, NULL);
    if (!config) return ls_refuse(err, "TPU_CONFIG is not valid JSON");
    if (ls_json_text(config, "tpu_node_name")) {
        *source = "TPU_CONFIG";
        query->name = keep(arena, ls_json_text(config, "tpu_node_name"), "local");
        query->zone = keep(arena, ls_json_text(config, "zone"), query->zone);
        query->project = keep(arena, ls_json_text(config, "project"), query->project);
    }
    json_decref(config);
    return ls_arena_check(arena, err);
}

static ls_status read_list(const char *list, ls_arena *arena, ls_tpu *out, ls_error *err)
{
    size_t count = 1;
    for (const char *at = list; *at; at++)
        count += *at == ',';
    out->hosts = LS_NEW(arena, ls_member, count);
    for (const char *at = list; out->hosts && out->host_count < count; at += strcspn(at, ",") + 1) {
        const ls_text host = ls_text_trim((ls_text){at, strcspn(at, ",")});
        if (host.length == 0) return ls_refuse(err, "the list has an empty entry");
        const char *colon = memrchr(host.bytes, ':', host.length);
        const bool has_port = colon && colon[1] != '/' && host.bytes[host.length - 1] != ']';
        const char *address =
            ls_arena_format(arena, "%.*s%s", (int)host.length, host.bytes, has_port ? "" : ":8470");
        if (!address) break;
        LS_TRY(ls_address_parse(arena, address, &out->hosts[out->host_count++], err));
    }
    return ls_arena_check(arena, err);
}

/* Ends the message with where the TPU's name came from, which may be an option. */
static void name_source(ls_error *err, const char *source)
{
    const bool option = *source == '-';
    ls_error_append(err, option ? " (from --%s)" : " (from %s)", option ? source + 2 : source);
}

/* A Cloud TPU's name is one word of letters, digits and hyphens, and so no address. */
static ls_status read_name(const ls_tpu_query *query, ls_arena *arena, ls_tpu *out, ls_error *err)
{
    const char *list = query->name;
    if (strcmp(list, "local") == 0) return LS_OK;
    ls_status status = *list == '-' ? ls_refuse(err, "a name cannot start with '-'") : LS_OK;
    if (status == LS_OK && !strpbrk(list, ",:.") && strcmp(list, "localhost") != 0)
        status =
            gcloud_find_hosts(list, query->zone, query->project, query->timeout, arena, &list, err);
    if (status == LS_OK) status = read_list(list, arena, out, err);
    if (status == LS_OK || !err) return status;
    const ls_error cause = *err;
    ls_error_set(err, status, "the TPU '%.100s'", query->name);
    name_source(err, out->source);
    ls_error_append(err, ": ");
    ls_error_append_cause(err, &cause);
    return status;
}

/* Only an address of this machine can be bound. Nothing is sent. */
static bool is_this_machine(const ls_member *host)
{
    struct addrinfo *found = NULL;
    if (getaddrinfo(host->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found) != 0)
        return false;
    bool bound = false;
    for (const struct addrinfo *each = found; each && !bound; each = each->ai_next) {
        const int probe = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        bound = probe >= 0 && bind(probe, each->ai_addr, each->ai_addrlen) == 0;
        if (probe >= 0) (void)close(probe);
    }
    freeaddrinfo(found);
    return bound;
}

/* Gives the last of them too. */
static size_t count_own_hosts(const ls_tpu *tpu, size_t *index)
{
    size_t count = 0;
    for (size_t i = 0; i < tpu->host_count; i++) {
        if (!is_this_machine(&tpu->hosts[i])) continue;
        count++;
        *index = i;
    }
    return count;
}

/* A name may still say who the other hosts are, if it is this same TPU's. */
static ls_status use_own_chips(const ls_tpu_query *query, ls_arena *arena, ls_tpu *out,
                               ls_error *err)
{
    const char *listed = ls_environment("TPU_WORKER_HOSTNAMES");
    ls_tpu named = *out;
    *out = (ls_tpu){.source = "this machine"};
    if (listed && strchr(listed, ',')) {
        const ls_status status = read_list(listed, arena, out, err);
        if (status != LS_OK) ls_error_prefix(err, "TPU_WORKER_HOSTNAMES");
        return status;
    }
    if (!query->name || strcmp(query->name, "local") == 0) return LS_OK;
    ls_error why = {0};
    if (read_name(query, arena, &named, &why) != LS_OK)
        out->warning =
            ls_arena_format(arena, "only this machine's own chips are used; %s", why.message);
    else if (ls_environment("TPU_WORKER_ID") || count_own_hosts(&named, &(size_t){0}) > 0)
        *out =
            (ls_tpu){.source = out->source, .hosts = named.hosts, .host_count = named.host_count};
    else
        out->warning =
            ls_arena_format(arena, "this machine's own TPU is used, and not '%.100s' (from %s)",
                            query->name, named.source);
    return ls_arena_check(arena, err);
}

ls_status ls_tpu_find(const ls_tpu_query *query, ls_arena *arena, ls_tpu *out, ls_error *err)
{
    *out = (ls_tpu){.source = query->name ? "--tpu" : "--pjrt-plugin"};
    ls_tpu_query chosen = *query;
    LS_TRY(read_environment(&chosen, arena, &out->source, err));
    if (has_chips(query->pci_directory)) return use_own_chips(&chosen, arena, out, err);
    if (query->name && strcmp(query->name, chosen.name) != 0)
        out->warning = ls_arena_format(arena, "%s names the TPU '%.100s', and comes before --tpu",
                                       out->source, chosen.name);
    if (chosen.name) return read_name(&chosen, arena, out, err);
    if (query->has_plugin) return LS_OK;
    return ls_fail(
        err, LS_NOT_FOUND,
        "this machine has no TPU, and neither TPU_NAME nor --tpu names one; run the command "
        "on each of the TPU's hosts, or give --pjrt-plugin FILE to try another plugin");
}

static ls_status find_own_rank(const ls_tpu *tpu, size_t *rank, size_t *here, ls_error *err)
{
    const char *given = ls_environment("TPU_WORKER_ID");
    *here = count_own_hosts(tpu, rank);
    if (*here == 0 && !given) { /* a pod's own name may not resolve yet */
        (void)ls_refuse(err, "this machine is none of the TPU's hosts");
        name_source(err, tpu->source);
        ls_error_append(err, "; run the command on each of them, starting with %s",
                        tpu->hosts->host);
        return LS_INVALID_ARGUMENT;
    }
    if (given && !ls_parse_count(ls_text_of(given), tpu->host_count - 1, rank))
        return ls_refuse(err, "TPU_WORKER_ID must be from 0 to %zu, not '%.20s'",
                         tpu->host_count - 1, given);
    if (given || *here == 1) return LS_OK;
    return ls_refuse(
        err, "%zu of the TPU's hosts are this machine; set TPU_WORKER_ID to say which this is",
        *here);
}

/* A multislice job joins several TPUs, and a list of hosts has only those of one. */
typedef struct tpu_slices {
    size_t count, own;
} tpu_slices;

static ls_status read_slices(size_t hosts, tpu_slices *out, ls_error *err)
{
    const char *count = ls_environment("MEGASCALE_NUM_SLICES");
    const char *given = ls_environment("MEGASCALE_SLICE_ID"), *own = given ? given : "";
    const size_t most = LS_MOST_TASKS / hosts;
    *out = (tpu_slices){.count = 1};
    if (count && (!ls_parse_count(ls_text_of(count), most, &out->count) || out->count == 0))
        return ls_refuse(err, "MEGASCALE_NUM_SLICES must be from 1 to %zu, not '%.20s'", most,
                         count);
    if (out->count > 1 && !ls_parse_count(ls_text_of(own), out->count - 1, &out->own))
        return ls_refuse(err, "MEGASCALE_SLICE_ID must be from 0 to %zu, not '%.20s'",
                         out->count - 1, own);
    return LS_OK;
}

/* The first host of the first slice. The variable's port is libtpu's, so it is left out. */
static ls_status find_first_host(ls_arena *arena, const char **out, ls_error *err)
{
    const char *address = ls_environment("MEGASCALE_COORDINATOR_ADDRESS");
    if (!address)
        return ls_refuse(err,
                         "MEGASCALE_NUM_SLICES makes this one of several slices, but the first "
                         "one's address is unknown; set MEGASCALE_COORDINATOR_ADDRESS");
    ls_tpu first = {0};
    const ls_status status = read_list(address, arena, &first, err);
    if (status == LS_OK)
        *out = first.hosts->host;
    else
        ls_error_prefix(err, "MEGASCALE_COORDINATOR_ADDRESS");
    return status;
}

static ls_status check_launched(const ls_tpu *tpu, size_t slices, const ls_cluster *cluster,
                                ls_error *err)
{
    if (tpu->host_count == 0 || cluster->trainer_count == slices * tpu->host_count) return LS_OK;
    (void)ls_refuse(err, "the TPU has %zu hosts", tpu->host_count);
    name_source(err, tpu->source);
    if (slices > 1) ls_error_append(err, " in each of %zu slices", slices);
    ls_error_append(err, ", and %s has %zu workers; each host must run one", cluster->source,
                    cluster->trainer_count);
    return LS_INVALID_ARGUMENT;
}

/* Of several slices' hosts, only the first has an address, as under a launcher. */
static ls_status make_cluster(const ls_tpu *tpu, tpu_slices slices, ls_cluster *cluster,
                              ls_error *err)
{
    size_t rank = 0, here = 0;
    LS_TRY(find_own_rank(tpu, &rank, &here, err));
    const size_t count = slices.count * tpu->host_count;
    if (count == 1) return LS_OK;
    ls_member *hosts = LS_NEW(&cluster->arena, ls_member, count);
    if (!hosts) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        hosts[i] = ls_member_named(&cluster->arena, cluster->tpu_job, i);
        if (slices.count > 1 && i > 0) continue;
        hosts[i].host = tpu->hosts[i].host;
        hosts[i].port = tpu->hosts[i].port;
    }
    if (slices.count > 1) LS_TRY(find_first_host(&cluster->arena, &hosts->host, err));
    cluster->source = tpu->source;
    cluster->trainers = hosts;
    cluster->trainer_count = count;
    cluster->rank = slices.own * tpu->host_count + rank;
    cluster->self = &hosts[cluster->rank];
    cluster->neighbour_count = ls_neighbour_count(ls_max(here, 1), ls_parent_cpus());
    return ls_arena_check(&cluster->arena, err);
}

ls_status ls_cluster_take_tpu(const ls_tpu *tpu, ls_cluster *cluster, ls_error *err)
{
    tpu_slices slices;
    LS_TRY(read_slices(ls_max(tpu->host_count, 1), &slices, err));
    if (cluster->source) return check_launched(tpu, slices.count, cluster, err);
    if (tpu->host_count > 0) return make_cluster(tpu, slices, cluster, err);
    if (slices.count == 1) return LS_OK;
    ls_tpu alone = {.source = tpu->source};
    LS_TRY(read_list("localhost", &cluster->arena, &alone, err));
    return make_cluster(&alone, slices, cluster, err);
}
