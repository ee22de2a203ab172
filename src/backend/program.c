#include "backend/program.h"

ls_status ls_program_check_outputs(const ls_program *program, ls_error *err)
{
    for (size_t i = 0; i < program->output_count; i++) {
        const ls_tensor *output = program->outputs[i];
        if (!output || output->graph != program->graph || !ls_holds_numbers(output))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "output %zu must be a dense tensor of numbers from this graph", i);
    }
    return LS_OK;
}
