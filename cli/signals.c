#include "signals.h"

#include <signal.h>
#include <unistd.h>

#include "cli.h"

// NOLINTBEGIN(performance-no-int-to-ptr)
static void clean_up_and_end(int number)
{
    ls_remove_unfinished_files();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    /* The first process of a container survives that. */
    _exit(EXIT_SIGNALLED + number);
}

void clean_up_on_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};
    struct sigaction action = {.sa_handler = clean_up_and_end, .sa_flags = SA_NODEFER};
    (void)sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction old;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            (void)sigaction(numbers[i], &action, NULL);
    }
}
// NOLINTEND(performance-no-int-to-ptr)
