/* A target for each parser that we wrote. It takes any bytes, and passes unless it crashes, leaks
 * or hangs. Where a format has checksums, it makes them match, so that the parser is reached. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "base/json.h"
#include "base/text/text.h"

typedef struct fuzz_target {
    const char *name;
    bool (*accepts)(ls_text input);
} fuzz_target;

/* NULL after the last. */
const fuzz_target *fuzz_target_at(size_t index);

/* The sealers of seal.c. Each gives the path of a scratch file. */
const char *write_input(const char *name, ls_text bytes);
const char *seal_records(ls_text payloads); /* divided by two bytes of 0xff */
const char *seal_workbook(ls_text members); /* in seal.c's order, divided by 0xff */
const char *seal_checkpoint(ls_text file);
const char *seal_with_graph(const char *model, json_t *graph); /* a copy of that file */
const char *seal_bundle_index(ls_text block);                  /* the one block of entries */

/* graph.c */
bool graph_accepts(ls_text input);

/* connection.c: the input is that part of what a listener reads. */
typedef enum connection_part {
    CONNECTION_FRAMES,
    CONNECTION_GREETING,
    CONNECTION_STRANGER
} connection_part;
bool connection_accepts(ls_text input, connection_part part);

#endif
