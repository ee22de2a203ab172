#include "store.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef union ls_test_block {
    union ls_test_block *next;
    max_align_t alignment;
} block;

void *ls_test_allocate(ls_test_store *store, size_t count, size_t size)
{
    const bool fits = size == 0 || count <= (SIZE_MAX - sizeof(block)) / size;
    block *made = fits ? calloc(1, sizeof *made + count * size) : NULL;
    if (!made) {
        ls_test_fail(&store->mistake, LS_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    made->next = store->blocks;
    store->blocks = made;
    return made + 1;
}

const char *ls_test_format(ls_test_store *store, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const int length = vsnprintf(NULL, 0, format, values);
    va_end(values);
    const size_t size = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = ls_test_allocate(store, size, 1);
    if (!text) return NULL;
    va_start(values, format);
    (void)vsnprintf(text, size, format, values);
    va_end(values);
    return text;
}

const char *ls_test_copy(ls_test_store *store, const char *text)
{
    return text ? ls_test_format(store, "%s", text) : NULL;
}

void ls_test_store_release(ls_test_store *store)
{
    for (block *each = store->blocks, *next = NULL; each; each = next) {
        next = each->next;
        free(each);
    }
    *store = (ls_test_store){0};
}

void ls_test_fail(ls_error *first, ls_status status, const char *format, ...)
{
    if (first->status != LS_OK) return;
    first->status = status;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(first->message, sizeof first->message, format, values);
    va_end(values);
    /* A message is one line, whatever it quotes. */
    for (char *at = first->message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f) *at = ' ';
}

bool ls_test_inherit(ls_test_store *store, const ls_test_store *other, const char *what)
{
    if (!other)
        ls_test_refuse(store, "%s is NULL", what);
    else if (ls_test_sound(store) && !ls_test_sound(other))
        store->mistake = other->mistake;
    return ls_test_sound(store);
}

void ls_test_refuse_unknown(ls_test_store *store, const char *what, const char *name,
                            const char *const *known, size_t count)
{
    const char *nearest = name ? ls_nearest_name(name, known, count) : NULL;
    if (nearest)
        ls_test_refuse(store, "unknown %s '%s'; did you mean '%s'?", what, name, nearest);
    else
        ls_test_refuse(store, "unknown %s '%s'", what, name ? name : "");
}

ls_status ls_test_report(const ls_error *error, ls_error *err)
{
    if (err && error->status != LS_OK) *err = *error;
    return error->status;
}
