#include "backend/cpu/kernels/tile.h"

#define KERNEL_ENTRY(result, name, parameters) .name = LS_FOR_ISA(ls_##name),

const ls_kernels LS_FOR_ISA(ls_kernels) = {.isa = LS_ISA_NAME, LS_KERNELS(KERNEL_ENTRY)};
