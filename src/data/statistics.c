#include "data/statistics.h"

#include <stdlib.h>

#include "base/exact_sum.h"

ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows)
{
    ls_moments moments = {0};
    ls_exact_sum sum = {0}, squares = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < rows.count * numbers->width; i++) {
            const size_t row = ls_rows_at(rows, i / numbers->width);
            const double value = ls_number_at(numbers, row * numbers->width + i % numbers->width);
            if (isnan(value)) continue;
            if (pass == 1) {
                ls_exact_sum_add(&squares, (value - moments.mean) * (value - moments.mean));
                continue;
            }
            ls_exact_sum_add(&sum, value);
            moments.count++;
            if (fabs(value) > moments.largest_size) moments.largest_size = fabs(value);
        }
        moments.mean = ls_exact_sum_value(&sum) / (double)ls_max(moments.count, 1);
    }
    moments.deviation = sqrt(ls_exact_sum_value(&squares) / (double)ls_max(moments.count, 1));
    /* The mean's own rounding gives a constant column a deviation near 1e-16 of its size. */
    moments.constant = moments.deviation < 1e-30 + 1e-15 * moments.largest_size;
    if (moments.constant) moments.deviation = 1;
    return moments;
}

json_t *ls_sorted_words(const ls_column *categories, ls_rows rows, size_t least)
{
    const size_t word_count = ls_dictionary_size(&categories->words);
    size_t *counts = calloc(word_count + 1, sizeof *counts), kept = 0;
    const char **words = calloc(word_count + 1, sizeof *words);
    json_t *list = counts && words ? json_array() : NULL;
    for (size_t i = 0; list && i < rows.count; i++) {
        for (size_t j = 0; j < categories->width; j++) {
            const int32_t word =
                ls_word_at(categories, ls_rows_at(rows, i) * categories->width + j);
            if (word >= 0 && ++counts[word] == least)
                words[kept++] = ls_dictionary_at(&categories->words, (size_t)word).bytes;
        }
    }
    ls_sort_strings(words, kept);
    for (size_t i = 0; i < kept; i++)
        list = ls_json_push(list, json_string(words[i]));
    free(counts);
    free((void *)words);
    return list;
}
