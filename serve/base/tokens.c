#include "base/tokens.h"

const token *read_tokens(json_reader *reader, span text, refusal *why)
{
    const token *root = NULL;
    const json_outcome outcome =
        json_read(reader, text.bytes, text.length, &root, why->message, sizeof why->message);
    if (outcome == JSON_READ) return root;
    why->status = outcome == JSON_TOO_LARGE ? STATUS_TOO_LARGE : STATUS_BAD_REQUEST;
    if (outcome == JSON_NO_MEMORY) (void)REFUSE_MEMORY(why);
    return NULL;
}

const token *token_member(const token *object, const char *key)
{
    if (!token_is(object, TOKEN_OBJECT)) return NULL;
    FOR_EACH_KEY (each, object)
        if (span_is(token_text(each), key)) return each[1].kind == TOKEN_NULL ? NULL : each + 1;
    return NULL;
}

bool token_to_count(const token *value, uint64_t *out)
{
    return token_is(value, TOKEN_NUMBER) && span_to_count(token_text(value), out);
}
