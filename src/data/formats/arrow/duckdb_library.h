/* The part of DuckDB's C API that reads Parquet. The library is large, so it is loaded only when a
 * Parquet file is met. */
#ifndef LS_DATA_FORMATS_ARROW_DUCKDB_LIBRARY_H
#define LS_DATA_FORMATS_ARROW_DUCKDB_LIBRARY_H

#include "lockstep/arrow.h"
#include "lockstep/status.h"

#include <duckdb.h>

// clang-format off
#define LS_DUCKDB_FUNCTIONS(each) \
    each(duckdb_create_config) each(duckdb_set_config) each(duckdb_destroy_config) \
    each(duckdb_open_ext) each(duckdb_close) each(duckdb_free) \
    each(duckdb_connect) each(duckdb_disconnect) \
    each(duckdb_query) each(duckdb_result_error) each(duckdb_destroy_result) \
    each(duckdb_row_count) each(duckdb_value_int64) each(duckdb_value_varchar) each(duckdb_value_blob) \
    each(duckdb_prepare) each(duckdb_prepare_error) each(duckdb_destroy_prepare) \
    each(duckdb_query_arrow) each(duckdb_query_arrow_error) each(duckdb_query_arrow_schema) \
    each(duckdb_destroy_arrow) each(duckdb_execute_prepared_streaming) \
    each(duckdb_stream_fetch_chunk) each(duckdb_result_arrow_array) each(duckdb_destroy_data_chunk)
// clang-format on

typedef struct ls_duckdb {
#define MEMBER(name) __typeof__(name) *(name);
    LS_DUCKDB_FUNCTIONS(MEMBER)
#undef MEMBER
} ls_duckdb;

ls_status ls_duckdb_load(const ls_duckdb **out, ls_error *err);

#endif
