#include "data/formats/arrow/metadata.h"

#include "base/numbers.h"

/* From Arrow's Message.fbs and Schema.fbs: the places of fields in their tables, and of types in
 * their union. */
enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, DURATION_UNIT = 0 };
enum { FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, FIELD_CHILDREN = 5 };
enum { LIST = 12, FIXED_LIST = 16, DURATION = 18, LARGE_LIST = 21, VIEW = 25, LARGE_VIEW = 26 };
enum { MILLISECOND = 1 };

/* Places are offsets into the message. 0 stands for what is absent or out of bounds, and leads only
 * to 0. */
static size_t load(ls_text message, size_t at, size_t size)
{
    uint32_t value = 0;
    if (at > 0 && at <= message.length && size <= message.length - at)
        memcpy(&value, message.bytes + at, size);
    return value;
}

static size_t follow(ls_text message, size_t at)
{
    const size_t offset = load(message, at, 4);
    return offset > 0 ? at + offset : 0;
}

/* A table starts with the distance back to its vtable, which has its own size, the table's, and
 * then each field's offset. */
static size_t field_of(ls_text message, size_t table, size_t index)
{
    if (table == 0) return 0;
    const size_t vtable = table - (size_t)(int32_t)load(message, table, 4), entry = 4 + 2 * index;
    const size_t offset = entry < load(message, vtable, 2) ? load(message, vtable + entry, 2) : 0;
    return offset > 0 ? table + offset : 0;
}

static size_t follow_field(ls_text message, size_t table, size_t index)
{
    return follow(message, field_of(message, table, index));
}

static size_t item_of(ls_text message, size_t vector, size_t index)
{
    return index < load(message, vector, 4) ? follow(message, vector + 4 + 4 * index) : 0;
}

static size_t type_tag(ls_text message, size_t field)
{
    return load(message, field_of(message, field, FIELD_TYPE_TAG), 1);
}

const char *ls_arrow_duration_format(ls_text message, size_t column)
{
    static const char *const formats[] = {"tDs", "tDm", "tDu", "tDn"};
    /* Its length comes first, and since Arrow 0.15 a marker before that. */
    const size_t start =
        message.length >= 4 && memcmp(message.bytes, "\xff\xff\xff\xff", 4) == 0 ? 8 : 4;
    const size_t schema = follow_field(message, follow(message, start), MESSAGE_HEADER);
    size_t field = item_of(message, follow_field(message, schema, SCHEMA_FIELDS), column);
    const size_t tag = type_tag(message, field);
    if (tag == LIST || tag == FIXED_LIST || tag == LARGE_LIST || tag == VIEW || tag == LARGE_VIEW)
        field = item_of(message, follow_field(message, field, FIELD_CHILDREN), 0);
    if (type_tag(message, field) != DURATION) return NULL;
    const size_t at = field_of(message, follow_field(message, field, FIELD_TYPE), DURATION_UNIT);
    const size_t unit = at > 0 ? load(message, at, 2) : MILLISECOND;
    return unit < LS_COUNT(formats) ? formats[unit] : NULL;
}
