/* The checksum of TensorFlow's files. */
#ifndef LS_BASE_CRC32C_H
#define LS_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Goes on from `crc`, which starts as 0. */
uint32_t ls_crc32c(uint32_t crc, const void *bytes, size_t size);

/* The form in which it is stored. */
static inline uint32_t ls_crc_masked(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

#endif
