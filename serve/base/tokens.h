/* Reads a request's JSON, and finds the way among its values. */
#ifndef SERVE_BASE_TOKENS_H
#define SERVE_BASE_TOKENS_H

#include "base/common.h"
#include "base/json.h"

/* NULL after a refusal. */
const token *read_tokens(json_reader *reader, span text, refusal *why);

static inline span token_text(const token *value)
{
    return (span){value->text, value->size};
}

/* What follows the value and all that it holds. */
static inline const token *token_after(const token *value)
{
    return value + 1 + (value->kind >= TOKEN_ARRAY ? value->extent : 0);
}

#define FOR_EACH_ITEM(item, array) \
    for (const token *(item) = (array) + 1; (item) < token_after(array); (item) = token_after(item))

/* The value of each is `key + 1`. */
#define FOR_EACH_KEY(key, object)                                        \
    for (const token *(key) = (object) + 1; (key) < token_after(object); \
         (key) = token_after((key) + 1))

/* These three accept NULL, so lookups chain. A member that is null counts as absent. */
const token *token_member(const token *object, const char *key);
bool token_to_count(const token *value, uint64_t *out);

static inline bool token_is(const token *value, token_kind kind)
{
    return value && value->kind == kind;
}

#endif
