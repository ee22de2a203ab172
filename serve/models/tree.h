/* The files under the path that is served, on a disk or in a bucket. */
#ifndef SERVE_MODELS_TREE_H
#define SERVE_MODELS_TREE_H

#include "base/common.h"

/* A bucket is listed once, so that one search sees one state of it. */
typedef struct tree {
    ls_report *objects; /* of ls_list_url, or NULL on a disk */
} tree;

bool tree_is_directory(tree self, const char *path);

/* Whether a directory is one that training writes. */
bool tree_is_model(tree self, const char *directory);

/* It changes whenever the file does, and is 0 if there is none. */
uint64_t tree_stamp(tree self, const char *path);

/* Gives the name of each entry once. */
void tree_list(tree self, const char *directory, void (*take)(void *context, span name),
               void *context);

#endif
