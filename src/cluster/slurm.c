#include "cluster/slurm.h"

#include <stdint.h>

#include "cluster/address.h"

static ls_text take_digits(const char **at)
{
    const ls_text digits = {*at, strspn(*at, "0123456789")};
    *at += digits.length;
    return digits;
}

const char *ls_slurm_first_node(ls_arena *arena, const char *list)
{
    char *name = LS_NEW(arena, char, strlen(list) + 1);
    size_t length = 0;
    for (const char *at = list; name && *at && *at != ','; at++) {
        if (*at != '[') {
            name[length++] = *at;
            continue;
        }
        at++;
        /* Copied as text, since leading zeros are part of the name. */
        const ls_text first = take_digits(&at);
        at += strspn(at, "0123456789,-");
        if (first.length == 0 || *at != ']') return NULL;
        memcpy(name + length, first.bytes, first.length);
        length += first.length;
    }
    return length > 0 ? name : NULL;
}

size_t ls_slurm_tasks_on(const char *list, size_t node)
{
    for (const char *at = list;; at++) {
        size_t tasks = 0, nodes = 1;
        if (!ls_parse_count(take_digits(&at), SIZE_MAX, &tasks)) return 0;
        if (strncmp(at, "(x", 2) == 0) {
            at += 2;
            if (!ls_parse_count(take_digits(&at), SIZE_MAX, &nodes) || *at++ != ')') return 0;
        }
        if (node < nodes) return tasks;
        if (*at != ',') return 0;
        node -= nodes;
    }
}
