/* The optimizer settings of one tower of a model: where they are spelled, which of them its
 * optimizer and schedule read, and their defaults. */
#ifndef LS_JOB_OPTIMIZER_TOWER_H
#define LS_JOB_OPTIMIZER_TOWER_H

#include "settings/settings.h"

/* A DNN reads the plain spellings, a wide tower those that start with linear_, and a linear model
 * both. Everything here takes a setting by its plain name. */
typedef struct ls_tower {
    const ls_settings *job;
    bool plain, linear;
} ls_tower;

/* Gives their count: two for a wide-and-deep model, with the deep one first, and otherwise one. */
size_t ls_towers_of(const ls_settings *job, ls_tower towers[2]);

/* Refuses what is misspelled, given twice, or would be ignored. */
ls_status ls_tower_check(ls_tower tower, ls_error *err);

/* Whether the tower's optimizer or schedule reads the setting. */
bool ls_tower_reads(ls_tower tower, const char *name);

bool ls_tower_given(ls_tower tower, const char *name);

/* Both change `job`, which is the tower's own. The first takes the value over, and NULL means that
 * memory ran out. The second does not see a linear model's linear_ spellings. */
void ls_tower_set(ls_tower tower, ls_settings *job, const char *name, json_t *value);
void ls_tower_unset(ls_tower tower, ls_settings *job, const char *name);

/* What was given, or else the default. A flag is 0 or 1. */
double ls_tower_number(ls_tower tower, const char *name);
bool ls_tower_is(ls_tower tower, const char *name, const char *choice);

/* Writes every default that the tower reads into its job. */
void ls_tower_fill_defaults(ls_tower tower, ls_settings *job);

/* As messages spell a setting of this tower. */
typedef struct ls_tower_option {
    char text[80];
} ls_tower_option;
ls_tower_option ls_tower_option_for(ls_tower tower, const char *name);

#endif
