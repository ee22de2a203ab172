#include "base/os/cores.h"

#include <sched.h>

#include "base/numbers.h"
#include "base/os/cgroup.h"

size_t ls_usable_cores(void)
{
    cpu_set_t allowed[8]; /* one set holds only 1,024 cores */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
    const size_t cores = (size_t)CPU_COUNT_S(sizeof allowed, allowed);
    return ls_max(1, ls_min(cores, ls_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup")));
}
