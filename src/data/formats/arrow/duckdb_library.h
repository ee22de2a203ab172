/* The part of DuckDB's C API that reads Parquet. The library is large, so it is loaded at its first
 * use. We declare its functions ourselves, as DuckDB's Python package has them but no header. */
#ifndef LS_DATA_FORMATS_ARROW_DUCKDB_LIBRARY_H
#define LS_DATA_FORMATS_ARROW_DUCKDB_LIBRARY_H

#include <stdint.h>

#include "lockstep/status.h"

#ifdef LS_CHECK_DUCKDB /* has the compiler compare our declarations with DuckDB's */
#include <duckdb.h>
#else
typedef uint64_t idx_t;
typedef enum duckdb_state { DuckDBSuccess, DuckDBError } duckdb_state;
typedef void *duckdb_config, *duckdb_database, *duckdb_connection, *duckdb_prepared_statement,
    *duckdb_data_chunk, *duckdb_arrow, *duckdb_arrow_schema, *duckdb_arrow_array;
typedef struct duckdb_result {
    idx_t counts[3];
    void *pointers[3];
} duckdb_result;
typedef struct duckdb_blob {
    void *data;
    idx_t size;
} duckdb_blob;
#endif

// clang-format off
#define LS_DUCKDB_FUNCTIONS(each) \
    each(duckdb_state, duckdb_create_config, duckdb_config *) \
    each(duckdb_state, duckdb_set_config, duckdb_config, const char *, const char *) \
    each(void, duckdb_destroy_config, duckdb_config *) \
    each(duckdb_state, duckdb_open_ext, const char *, duckdb_database *, duckdb_config, char **) \
    each(void, duckdb_close, duckdb_database *) \
    each(void, duckdb_free, void *) \
    each(duckdb_state, duckdb_connect, duckdb_database, duckdb_connection *) \
    each(void, duckdb_disconnect, duckdb_connection *) \
    each(duckdb_state, duckdb_query, duckdb_connection, const char *, duckdb_result *) \
    each(const char *, duckdb_result_error, duckdb_result *) \
    each(void, duckdb_destroy_result, duckdb_result *) \
    each(idx_t, duckdb_row_count, duckdb_result *) \
    each(int64_t, duckdb_value_int64, duckdb_result *, idx_t, idx_t) \
    each(char *, duckdb_value_varchar, duckdb_result *, idx_t, idx_t) \
    each(duckdb_blob, duckdb_value_blob, duckdb_result *, idx_t, idx_t) \
    each(duckdb_state, duckdb_prepare, duckdb_connection, const char *, duckdb_prepared_statement *) \
    each(const char *, duckdb_prepare_error, duckdb_prepared_statement) \
    each(void, duckdb_destroy_prepare, duckdb_prepared_statement *) \
    each(duckdb_state, duckdb_query_arrow, duckdb_connection, const char *, duckdb_arrow *) \
    each(const char *, duckdb_query_arrow_error, duckdb_arrow) \
    each(duckdb_state, duckdb_query_arrow_schema, duckdb_arrow, duckdb_arrow_schema *) \
    each(void, duckdb_destroy_arrow, duckdb_arrow *) \
    each(duckdb_state, duckdb_execute_prepared_streaming, duckdb_prepared_statement, duckdb_result *) \
    each(duckdb_data_chunk, duckdb_stream_fetch_chunk, duckdb_result) \
    each(void, duckdb_result_arrow_array, duckdb_result, duckdb_data_chunk, duckdb_arrow_array *) \
    each(void, duckdb_destroy_data_chunk, duckdb_data_chunk *)
// clang-format on

typedef struct ls_duckdb {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    LS_DUCKDB_FUNCTIONS(MEMBER)
#undef MEMBER
} ls_duckdb;

/* `file` is the one that needs it, for the message. After a failure the next call tries again, as
 * the user of a notebook may install DuckDB meanwhile. */
ls_status ls_duckdb_load(const char *file, const ls_duckdb **out, ls_error *err);

/* For the Python package: DuckDB's module loads only inside Python, and is then tried first. The
 * paths where it may be end with NULL, and must last as long as the process. */
void ls_duckdb_use_python_module(const char *const *paths);

#endif
