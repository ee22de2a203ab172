#include "data/table/move.h"

#include "data/table/pack.h"

bool ls_column_move(ls_column *from, ls_column *to)
{
    ls_column_release(to);
    to->type = from->type;
    to->cells = from->cells;
    to->spellings = from->spellings;
    from->cells = from->spellings = (ls_buffer){0};
    return ls_dictionary_move_list(&from->words, &to->words);
}

static bool take_column(ls_column *from, ls_table *table, ls_writer *room)
{
    if (from->source) return true;
    if (from->borrowed) {
        room->bytes.size = 0;
        ls_column_pack(from, room);
        ls_reader copy = ls_reader_of(&room->bytes);
        return !room->failed && ls_column_unpack(&copy, table);
    }
    ls_column *to = ls_table_add_column(table, ls_text_of(from->name), from->type, from->width);
    return to && ls_column_move(from, to);
}

bool ls_table_move(ls_table *from, ls_table *to, ls_writer *room)
{
    room->bytes.size = 0;
    ls_frame_pack(from, room);
    ls_reader frame = ls_reader_of(&room->bytes);
    bool whole = !room->failed && ls_frame_unpack(&frame, to);
    for (size_t i = 0; whole && i < ls_table_column_count(from); i++)
        whole = take_column(ls_table_column_at(from, i), to, room);
    return whole;
}

bool ls_table_is_sealed(const ls_table *table)
{
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_dictionary *words = &ls_table_column_at(table, i)->words;
        if (words->size > 0 && !words->slots) return true;
    }
    return false;
}
