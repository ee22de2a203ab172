/* Debian compiles libevent's archive for programs, so it expects `stderr` to lie in the same file.
 * The linker's --wrap=stderr gives the module this copy, which does. */
#include <stdio.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern FILE *__real_stderr;
FILE *__wrap_stderr;
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void copy_stderr(void)
{
    __wrap_stderr = __real_stderr;
}
