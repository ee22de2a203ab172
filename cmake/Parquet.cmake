# DuckDB reads Parquet. It is loaded at run time, so only its header and its path are used here.
# LOCKSTEP_DUCKDB is a directory that scripts/duckdb.sh has filled, or any other prefix.

set(LOCKSTEP_DUCKDB "" CACHE PATH "Where DuckDB is, if not in a standard place")
find_path(duckdb_headers duckdb.h HINTS ${LOCKSTEP_DUCKDB}/include NO_CACHE)
find_library(duckdb_library libduckdb.so HINTS ${LOCKSTEP_DUCKDB}/lib NO_CACHE)
lockstep_feature(with_parquet LOCKSTEP_PARQUET "Parquet"
  duckdb_headers duckdb.h duckdb_library "libduckdb.so (make parquet)")
if(NOT with_parquet)
  return()
endif()

# The prefix may hold other headers, such as a second zstd.h, so it is searched last.
set_source_files_properties(src/data/formats/arrow/parquet.c PROPERTIES
  COMPILE_DEFINITIONS LS_DUCKDB_LIBRARY="${duckdb_library}"
  COMPILE_OPTIONS "-idirafter;${duckdb_headers}")
