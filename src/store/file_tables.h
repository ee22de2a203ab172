/* The parameter store that leaves a loaded model's tables in its file, and reads the rows that each
 * batch needs. A read fails once the file has been overwritten. Threads may use it together. */
#ifndef LS_STORE_FILE_TABLES_H
#define LS_STORE_FILE_TABLES_H

#include "backend/param_store.h"
#include "store/safetensors.h"

/* It keeps the file open by itself. Restoring from that file then tells it where each table is. */
ls_status ls_file_tables_open(const ls_tensor_file *file, ls_param_store **out, ls_error *err);
void ls_file_tables_close(ls_param_store *store);

/* False unless the variable is in such a store. */
bool ls_file_tables_bind(ls_variable_buffer *buffer, uint64_t offset);

#endif
