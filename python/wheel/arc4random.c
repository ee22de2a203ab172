/* Debian's expat salts its hashes with this, which glibc has only from 2.36 on. Defining it here
 * lets the wheel run on older systems, such as Ubuntu 22.04. */
#include <stddef.h>
#include <sys/random.h>

void arc4random_buf(void *bytes, size_t size);

void arc4random_buf(void *bytes, size_t size)
{
    /* Like glibc's, it has no way to report a failure. */
    if (getentropy(bytes, size) != 0) __builtin_trap();
}
