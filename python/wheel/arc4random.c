/* Debian's expat and libevent call these, which glibc has only from 2.36 on. Defining them here
 * lets the wheel run on older systems, such as Ubuntu 22.04. */
#include <stddef.h>
#include <stdint.h>
#include <sys/random.h>

uint32_t arc4random(void);
void arc4random_buf(void *bytes, size_t size);

void arc4random_buf(void *bytes, size_t size)
{
    /* Like glibc's, it has no way to report a failure. */
    if (getentropy(bytes, size) != 0) __builtin_trap();
}

uint32_t arc4random(void)
{
    uint32_t value = 0;
    arc4random_buf(&value, sizeof value);
    return value;
}
