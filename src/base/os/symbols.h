/* Fills a table of functions from a library that was opened at run time. */
#ifndef LS_BASE_OS_SYMBOLS_H
#define LS_BASE_OS_SYMBOLS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

typedef struct ls_symbol {
    const char *name;
    size_t offset; /* in the table */
} ls_symbol;

/* False if the handle is NULL or a function is missing; dlerror() then says why. */
static inline bool ls_symbols_find(void *handle, const ls_symbol *symbols, size_t count,
                                   void *table)
{
    void *found = handle;
    for (size_t i = 0; found && i < count; i++) {
        found = dlsym(handle, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &found, sizeof found);
    }
    return found != NULL;
}

#endif
