/* Encodes chunks of rows as examples: one fixed-size record of a model's inputs for each row. */
#ifndef LS_DATA_ENCODE_ENCODER_H
#define LS_DATA_ENCODE_ENCODER_H

#include "data/encode/examples.h"
#include "data/load/chunks.h"
#include "data/load/split.h"

/* Where a row's record is. */
typedef struct ls_record_place {
    const ls_examples *examples;
    size_t index;
    char *record;
} ls_record_place;

/* Fills the recipe's extra feeds. It hears of each chunk, of which it may make notes in the chunk's
 * arena, and then of each of its rows. The first chunk comes alone, and the others on any threads.
 */
typedef struct ls_extras {
    ls_status (*begin)(void *context, ls_table *chunk, void **notes, ls_error *err);
    void (*write)(void *context, const void *notes, size_t row, ls_record_place place);
    void *context;
} ls_extras;

typedef struct ls_encode_request {
    const ls_chunks *chunks;
    ls_text_filter filter;
    const ls_data_options *options;
    ls_recipe recipe;
    ls_extras extras; /* {0} if the recipe has none */
    ls_split split;
    bool trains; /* so there is no drift to look for */
} ls_encode_request;

/* `held` gets the rows that the split holds out, and may be NULL if it holds none. Lists get the
 * room of the longest. Release the examples after a failure too. */
ls_status ls_encode(const ls_encode_request *how, ls_examples *examples, ls_examples *held,
                    ls_error *err);

/* Writes over examples in memory, from `first_row` on. */
ls_status ls_encode_into(const ls_encode_request *how, const ls_examples *examples,
                         size_t first_row, ls_error *err);

#endif
