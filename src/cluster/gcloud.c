/* The user's gcloud has their credentials, so we need none. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "cluster/resolvers.h"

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

ls_status ls_gcloud_find_hosts(const char *name, const char *zone, const char *project,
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
