/* The optimizer settings of one half of a model: where they are spelled, which of them its
 * optimizer and schedule read, and their defaults. */
#ifndef LS_JOB_OPTIMIZER_TOWER_H
#define LS_JOB_OPTIMIZER_TOWER_H

#include "settings/settings.h"

/* A DNN reads the plain spellings, a wide half those that start with linear_, and a linear model
 * both. Everything here takes a setting by its plain name. */
typedef struct ls_half {
    const ls_settings *job;
    bool plain, linear;
} ls_half;

/* Gives their count: two for a wide-and-deep model, with the deep one first, and otherwise one. */
size_t ls_halves_of(const ls_settings *job, ls_half halves[2]);

/* Refuses what is misspelled, given twice, or would be ignored. */
ls_status ls_half_check(ls_half half, ls_error *err);

/* Whether the half's optimizer or schedule reads the setting. */
bool ls_half_reads(ls_half half, const char *name);

bool ls_half_given(ls_half half, const char *name);

/* Both change `job`, which is the half's own. The first takes the value over, and NULL means that
 * memory ran out. The second does not see a linear model's linear_ spellings. */
void ls_half_set(ls_half half, ls_settings *job, const char *name, json_t *value);
void ls_half_unset(ls_half half, ls_settings *job, const char *name);

/* What was given, or else the default. A flag is 0 or 1. */
double ls_half_number(ls_half half, const char *name);
bool ls_half_is(ls_half half, const char *name, const char *choice);

/* Writes every default that the half reads into its job. */
void ls_half_fill_defaults(ls_half half, ls_settings *job);

/* As messages spell a setting of this half. */
typedef struct ls_half_option {
    char text[80];
} ls_half_option;
ls_half_option ls_half_option_for(ls_half half, const char *name);

#endif
