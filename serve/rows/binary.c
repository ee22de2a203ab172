#include "rows/binary.h"

#include <inttypes.h>

static bool put_whole(batch *to, batch_column *column, uint64_t size, bool negative)
{
    if (size >> 53 == 0)
        return batch_put_number(to, column, negative ? -(double)size : (double)size);
    char text[LS_NUMBER_ROOM];
    (void)snprintf(text, sizeof text, "%s%" PRIu64, negative ? "-" : "", size);
    return batch_put_numeral(to, column, span_of(text));
}

static bool put_real(batch *to, batch_column *column, const char *bytes, size_t size)
{
    double wide = 0;
    float narrow = 0;
    memcpy(size == sizeof wide ? (void *)&wide : (void *)&narrow, bytes, size);
    if (size == sizeof wide) return batch_put_number(to, column, wide);
    char text[LS_NUMBER_ROOM];
    return batch_put_numeral(to, column, (span){text, ls_float_to_text(narrow, text)});
}

bool batch_put_binary(batch *to, batch_column *column, binary_type type, const char *bytes)
{
    switch (type.kind) {
    case BINARY_BOOLEAN: return batch_put_text(to, column, span_of(*bytes ? "true" : "false"));
    case BINARY_FLOAT: return put_real(to, column, bytes, type.size);
    case BINARY_UNSIGNED: return put_whole(to, column, unsigned_at(bytes, type.size), false);
    case BINARY_SIGNED: break;
    }
    const int64_t value = signed_at(bytes, type.size);
    return put_whole(to, column, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0);
}
