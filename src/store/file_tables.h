/* The keeper that leaves a loaded model's tables in its file, and reads the rows that each batch
 * needs. A read fails once the file has been overwritten. Threads may use it together. */
#ifndef LS_STORE_FILE_TABLES_H
#define LS_STORE_FILE_TABLES_H

#include "backend/param_store.h"
#include "store/safetensors.h"

/* It keeps the file open by itself. Restoring from that file then tells it where each table is. */
ls_status ls_file_tables_open(const ls_tensor_file *file, ls_keeper **out, ls_error *err);
void ls_file_tables_close(ls_keeper *keeper);

/* False unless the variable has such a keeper. */
bool ls_file_tables_bind(ls_stored *stored, uint64_t offset);

#endif
