/* The scalar reference: each op as a plain loop over row-major arrays, on one thread, with nothing
 * fused. It defines the bits that the CPU back end must give. Only the tests link it. */
#ifndef LS_BACKEND_REFERENCE_REFERENCE_H
#define LS_BACKEND_REFERENCE_REFERENCE_H

#include "backend/program.h"

/* Runs one step. The gradient of a table may be an output here, with +0 in unused rows. */
ls_status ls_reference_run(const ls_program *program, const ls_batch *batch, ls_error *err);

/* `parts` holds one weight, then its state. */
void ls_reference_update(const ls_update *update, float gradient, float *parts);

#endif
