#include "cluster/cluster.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"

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
