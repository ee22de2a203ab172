#ifndef LS_BASE_RADIX_SORT_H
#define LS_BASE_RADIX_SORT_H

#include <stddef.h>
#include <stdint.h>

/* Sorts with no second array, by the bits from `top` down to `bottom`, which are multiples of 8.
 * The keys must agree in any bits above those. */
void ls_radix_sort(uint64_t *keys, size_t count, unsigned top, unsigned bottom);

#endif
