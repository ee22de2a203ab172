#include "rows/flat.h"

#include "rows/binary.h"

enum { OFFSET_SIZE = 4, SLOT_SIZE = 2 };

static bool holds(span whole, size_t at, size_t size)
{
    return at <= whole.length && size <= whole.length - at;
}

static size_t count_at(span whole, size_t at, size_t size)
{
    return holds(whole, at, size) ? unsigned_at(whole.bytes + at, size) : 0;
}

static flat follow(span whole, size_t at)
{
    const size_t offset = count_at(whole, at, OFFSET_SIZE);
    return (flat){whole, offset > 0 && holds(whole, at + offset, OFFSET_SIZE) ? at + offset : 0};
}

flat flat_root(span bytes)
{
    return follow(bytes, 0);
}

/* 0 if the table lacks it. */
static size_t place_of(flat table, size_t field)
{
    if (table.at == 0) return 0;
    const size_t slots = table.at - (size_t)signed_at(table.whole.bytes + table.at, OFFSET_SIZE),
                 slot = (2 + field) * SLOT_SIZE;
    if (slot + SLOT_SIZE > count_at(table.whole, slots, SLOT_SIZE)) return 0;
    const size_t offset = count_at(table.whole, slots + slot, SLOT_SIZE);
    return offset > 0 ? table.at + offset : 0;
}

int64_t flat_integer(flat table, size_t field, size_t size, int64_t fallback)
{
    const size_t at = place_of(table, field);
    return at > 0 && holds(table.whole, at, size) ? signed_at(table.whole.bytes + at, size)
                                                  : fallback;
}

flat flat_child(flat table, size_t field)
{
    const size_t at = place_of(table, field);
    return at > 0 ? follow(table.whole, at) : (flat){table.whole};
}

span flat_items(flat vector, size_t item_size)
{
    const size_t size = count_at(vector.whole, vector.at, OFFSET_SIZE) * item_size;
    if (vector.at == 0 || !holds(vector.whole, vector.at + OFFSET_SIZE, size)) return span_of("");
    return (span){vector.whole.bytes + vector.at + OFFSET_SIZE, size};
}

size_t flat_count(flat vector)
{
    return flat_items(vector, OFFSET_SIZE).length / OFFSET_SIZE;
}

flat flat_at(flat vector, size_t index)
{
    return index < flat_count(vector) ? follow(vector.whole, vector.at + (index + 1) * OFFSET_SIZE)
                                      : (flat){vector.whole};
}
