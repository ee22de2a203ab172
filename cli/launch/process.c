#include "launch/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): SIG_IGN, SIG_DFL and MAP_FAILED are casts

static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGTSTP, SIGCHLD, SIGPIPE};
static struct sigaction inherited[COUNT(caught)];
static sigset_t inherited_mask;

/* Shared with the watchdog. An id is cleared before its process is reaped, so it is never stale. */
static _Atomic(pid_t) *ids;
static pid_t watchdog;
static int lifeline[2] = {-1, -1}, wakeups[2] = {-1, -1};
static volatile sig_atomic_t first_stop, repeated_stop;

/* A group also holds what its task started. */
static void signal_each(int number, bool groups)
{
    for (size_t i = 0; i < MOST_TASKS; i++) {
        const pid_t id = atomic_load(&ids[i]);
        if (id > 0) (void)kill(groups ? -id : id, number);
    }
}

void signal_processes(int number)
{
    signal_each(number, number == SIGKILL);
    signal_each(SIGCONT, true);
}

/* Programs such as `timeout` signal a process and then its group, which is still one request. */
static void note_stop(int number)
{
    static double first_at;
    if (!first_stop) {
        first_stop = number;
        first_at = now();
    } else if (now() - first_at > 1) {
        repeated_stop = 1;
    }
}

/* Signals pass on from here, so that they do even while a write to standard error is blocked. */
static void on_signal(int number)
{
    const int saved = errno;
    if (number == SIGTSTP) {
        signal_each(SIGSTOP, true);
        (void)raise(SIGSTOP);
        signal_each(SIGCONT, true);
    } else if (number == SIGUSR1) {
        signal_each(number, false);
    } else if (number != SIGCHLD && number != SIGPIPE) {
        note_stop(number);
        signal_processes(number);
    }
    const ssize_t written = write(wakeups[1], "", 1); /* a full pipe wakes as well */
    (void)written;
    errno = saved;
}

static sigset_t caught_set(void)
{
    sigset_t set;
    (void)sigemptyset(&set);
    for (size_t i = 0; i < COUNT(caught); i++)
        (void)sigaddset(&set, caught[i]);
    return set;
}

static void hold_signals(bool held)
{
    const sigset_t set = caught_set();
    (void)sigprocmask(held ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

static void catch_signals(void)
{
    const struct sigaction action = {
        .sa_handler = on_signal, .sa_mask = caught_set(), .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT(caught); i++) {
        (void)sigaction(caught[i], NULL, &inherited[i]);
        const bool nohup = caught[i] == SIGHUP && inherited[i].sa_handler == SIG_IGN;
        if (!nohup) (void)sigaction(caught[i], &action, NULL);
    }
}

static void restore_signals(void)
{
    for (size_t i = 0; i < COUNT(caught); i++)
        (void)sigaction(caught[i], &inherited[i], NULL);
}

/* Waits for the launcher to end, however it does, and then ends the tasks' groups. */
static _Noreturn void keep(void)
{
    (void)setsid();
    (void)prctl(PR_SET_NAME, "launch-watchdog");
    (void)close(lifeline[1]);
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        (void)close(standard);
    for (char byte = 0; read(lifeline[0], &byte, 1) < 0 && errno == EINTR;)
        ;
    signal_each(SIGKILL, true);
    _exit(0);
}

ls_status open_processes(ls_error *err)
{
    /* Or a pipe could take the number of a standard stream that the caller closed. */
    int spare = 0;
    while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO)
        ;
    if (spare >= 0) (void)close(spare);

    (void)sigprocmask(SIG_SETMASK, NULL, &inherited_mask);
    void *shared = mmap(NULL, MOST_TASKS * sizeof *ids, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ids = shared;
    hold_signals(true);
    if (shared == MAP_FAILED || pipe2(lifeline, O_CLOEXEC) != 0 ||
        pipe2(wakeups, O_CLOEXEC | O_NONBLOCK) != 0 || (watchdog = fork()) < 0)
        return fail(err, LS_IO_ERROR, "cannot prepare to start tasks: %s", strerror(errno));
    if (watchdog == 0) keep();
    catch_signals();
    hold_signals(false);
    return LS_OK;
}

/* Signals stay caught, so that a late one cannot replace the exit code. */
void close_processes(void)
{
    (void)close(lifeline[1]);
    (void)kill(watchdog, SIGCONT);
    (void)waitpid(watchdog, NULL, 0);
}

/* `ends` are where its standard output and error go, and where it reports a failure to start. */
static _Noreturn void become_task(const launch_plan *plan, size_t number, pid_t launcher,
                                  const int ends[3])
{
    (void)setsid();
    /* Before exec closes our copy of the lifeline pipe, so the watchdog cannot miss us. */
    atomic_store(&ids[number], getpid());
    /* In case the watchdog is killed with the launcher. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher) _exit(EXIT_FAILURE);
    bool ready = dup2(ends[1], STDERR_FILENO) >= 0;
    if (ready && number > 0)
        ready = dup2(ends[0], STDOUT_FILENO) >= 0 &&
                dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0;
    restore_signals();
    (void)signal(SIGXFSZ, SIG_DFL);
    /* A request to save must not kill a task that has nothing to save yet. */
    if (plan->own) (void)signal(SIGUSR1, SIG_IGN);
    (void)sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    if (ready) (void)execvp(plan->words[0], (void *)plan->words);
    const int cause = errno;
    const ssize_t written = write(ends[2], &cause, sizeof cause);
    (void)written;
    _exit(EXIT_FAILURE);
}

// NOLINTEND(performance-no-int-to-ptr)

static void close_end(int end)
{
    if (end >= 0) (void)close(end);
}

/* Returns 0, or the errno of the step that failed. */
static int spawn(const launch_plan *plan, size_t number, int pipes[2])
{
    int output[2] = {-1, -1}, log[2] = {-1, -1}, report[2] = {-1, -1};
    const pid_t launcher = getpid();
    pid_t child = -1;
    if ((number == 0 || pipe2(output, O_CLOEXEC) == 0) && pipe2(log, O_CLOEXEC) == 0 &&
        pipe2(report, O_CLOEXEC) == 0)
        child = fork();
    if (child == 0) become_task(plan, number, launcher, (int[]){output[1], log[1], report[1]});
    int cause = child < 0 ? errno : 0;
    close_end(output[1]);
    close_end(log[1]);
    close_end(report[1]);
    if (child > 0) {
        const bool failed = read(report[0], &cause, sizeof cause) > 0;
        atomic_store(&ids[number], failed ? 0 : child);
        if (failed) (void)waitpid(child, NULL, 0);
    }
    close_end(report[0]);
    pipes[0] = output[0];
    pipes[1] = log[0];
    for (int i = 0; i < 2; i++) {
        if (cause != 0) close_end(pipes[i]);
        if (cause == 0 && pipes[i] >= 0) (void)fcntl(pipes[i], F_SETFL, O_NONBLOCK);
    }
    return cause;
}

static ls_status refuse_program(const launch_plan *plan, const char *cause, ls_error *err)
{
    static const char *const usual[] = {"train", "evaluate", "predict", "bench"};
    const char *name = plan->words[0], *nearest = ls_nearest_name(name, usual, COUNT(usual));
    if (plan->own) return fail(err, LS_NOT_FOUND, "cannot run '%s': %s", name, cause);
    if (nearest)
        return fail(err, LS_INVALID_ARGUMENT, "cannot run '%s': %s; did you mean '%s'?", name,
                    cause, nearest);
    return fail(err, LS_INVALID_ARGUMENT,
                "cannot run '%s': %s; give a lockstep command or a program after --", name, cause);
}

ls_status start_process(const launch_plan *plan, size_t number, int pipes[2], ls_error *err)
{
    hold_signals(true);
    const int cause = spawn(plan, number, pipes);
    /* It was not yet there for a signal that the others have had. */
    if (cause == 0 && first_stop) (void)kill(atomic_load(&ids[number]), first_stop);
    hold_signals(false);
    if (cause == 0) return LS_OK;
    if (cause == ENOENT || cause == EACCES || cause == ENOTDIR)
        return refuse_program(plan, strerror(cause), err);
    return fail(err, LS_IO_ERROR, "cannot start %s: %s%s", name_task(plan, number).text,
                strerror(cause), cause == EMFILE ? "; raise the limit with 'ulimit -n'" : "");
}

process_state check_process(size_t number, bool wait, siginfo_t *end)
{
    const pid_t id = atomic_load(&ids[number]);
    *end = (siginfo_t){0};
    (void)waitid(P_PID, (id_t)id, end, WEXITED | WNOWAIT | (wait ? 0 : WSTOPPED | WNOHANG));
    if (end->si_pid == 0) return PROCESS_RUNNING;
    if (end->si_code == CLD_STOPPED) return PROCESS_FROZEN;
    (void)kill(-id, SIGKILL);
    atomic_store(&ids[number], 0);
    (void)waitpid(id, NULL, 0);
    return PROCESS_ENDED;
}

int wakeup_pipe(void)
{
    return wakeups[0];
}

void clear_wakeups(void)
{
    for (char bytes[64]; read(wakeups[0], bytes, sizeof bytes) > 0;)
        ;
}

int requested_stop(void)
{
    return first_stop;
}

bool stop_was_repeated(void)
{
    return repeated_stop != 0;
}
