#include "remote/services/command.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "remote/http/patience.h"

enum { LONGEST_OUTPUT = 64 << 10 };

static bool redirect(posix_spawn_file_actions_t *actions, int output)
{
    return posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO) == 0 &&
           posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
           posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0;
}

static bool start(char *command, int output, pid_t *child)
{
    char shell[] = "/bin/sh", option[] = "-c";
    char *const words[] = {shell, option, command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none; /* our threads block every signal, and Ctrl-C must reach the command */
    (void)sigemptyset(&none);
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const bool started = redirect(&actions, output) &&
                         posix_spawn(child, shell, &actions, &attributes, words, environ) == 0;
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    return started;
}

/* Gives NULL, or what went wrong. It waits for the child and not for the pipe's end, which an agent
 * that the child has started may hold open. */
static const char *collect(pid_t child, int from, double deadline, char *output)
{
    size_t size = 0;
    int outcome = 0;
    for (bool ended = false; !ended;) {
        if (ls_now() > deadline) {
            (void)kill(child, SIGKILL);
            (void)waitpid(child, NULL, 0);
            return "did not end in time";
        }
        ls_nap();
        ended = waitpid(child, &outcome, WNOHANG) != 0;
        const ssize_t count = read(from, output + size, LONGEST_OUTPUT - size);
        if (count > 0) size += (size_t)count;
    }
    if (size == LONGEST_OUTPUT) return "printed too much";
    return outcome == 0 ? NULL : "failed";
}

ls_status ls_run_credential_command(const char *command, const char *setting, ls_arena *arena,
                                    char **out, ls_error *err)
{
    double patience = 0;
    LS_TRY(ls_read_patience(&patience, err));
    char *copy = ls_arena_format(arena, "%s", command);
    *out = LS_NEW(arena, char, LONGEST_OUTPUT + 1);
    LS_TRY(ls_arena_check(arena, err));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return ls_system_error(err, "run", setting);
    pid_t child = 0;
    const bool started = fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && start(copy, ends[1], &child);
    (void)close(ends[1]);
    const char *problem =
        started ? collect(child, ends[0], ls_now() + patience, *out) : "did not start";
    (void)close(ends[0]);
    if (!problem) return LS_OK;
    return ls_fail(err, LS_IO_ERROR, "the command in %s %s; run it by hand to see why", setting,
                   problem);
}
