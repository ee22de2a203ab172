# DuckDB reads Parquet. It is loaded at run time, so only its path is used here. LOCKSTEP_DUCKDB is a
# directory that scripts/duckdb.sh has filled, or any other prefix.

set(LOCKSTEP_DUCKDB "" CACHE PATH "Where DuckDB is, if not in a standard place")
set(loader src/data/formats/arrow/duckdb_library.c)
if(SKBUILD) # the extra `parquet` brings it later
  set(duckdb_library TRUE)
else()
  find_library(duckdb_library libduckdb.so HINTS ${LOCKSTEP_DUCKDB}/lib NO_CACHE)
endif()
lockstep_feature(with_parquet LOCKSTEP_PARQUET "Parquet" duckdb_library "libduckdb.so (make parquet)")
if(NOT with_parquet)
  return()
endif()

set_source_files_properties(src/data/formats/arrow/parquet.c
  PROPERTIES COMPILE_DEFINITIONS LS_HAVE_DUCKDB)
if(NOT SKBUILD)
  set_source_files_properties(${loader}
    PROPERTIES COMPILE_DEFINITIONS LS_DUCKDB_LIBRARY="${duckdb_library}")
endif()

# The prefix may hold other headers, such as a second zstd.h, so it is searched last.
if(LOCKSTEP_BUILD_TESTS AND EXISTS ${LOCKSTEP_DUCKDB}/include/duckdb.h)
  set_source_files_properties(${loader}
    PROPERTIES COMPILE_OPTIONS "-DLS_CHECK_DUCKDB;-idirafter;${LOCKSTEP_DUCKDB}/include")
endif()
