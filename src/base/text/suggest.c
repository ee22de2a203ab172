/* Suggests the name that a mistaken one stands for: a near spelling, or our word for one of
 * TensorFlow's, scikit-learn's or a tree booster's. */
#include "base/error.h"
#include "base/numbers.h"
#include "base/text/text.h"
#include "lockstep/settings.h"

static const struct {
    const char *theirs, *ours;
} names[] = {{"max_steps", "steps"},
             {"train_steps", "steps"},
             {"num_epochs", "epochs"},
             {"train_batch_size", "batch_size"},
             {"weight_column", "weight"},
             {"feature_columns", "dnn_columns"},
             {"dnn_feature_columns", "dnn_columns"},
             {"linear_feature_columns", "linear_columns"},
             {"dnn_hidden_units", "hidden_units"},
             {"dnn_dropout", "dropout"},
             {"dnn_optimizer", "optimizer"},
             {"activation_fn", "activation"},
             {"dnn_activation_fn", "activation"},
             {"linear_sparse_combiner", "sparse_combiner"},
             {"warm_start_from", "warm_start"},
             {"ckpt_to_initialize_from", "warm_start"},
             {"vars_to_warm_start", "warm_start_variables"},
             {"var_name_to_prev_var_name", "warm_start_renames"},
             {"tf_random_seed", "seed"},
             {"save_checkpoints_steps", "checkpoint_steps"},
             {"save_checkpoints_secs", "checkpoint_seconds"},
             {"keep_checkpoint_max", "keep_checkpoints"},
             {"train_distribute", "strategy"},
             {"num_cores_per_replica", "cores_per_replica"},
             {"per_host_input_for_training", "input_mode"},
             {"l1_regularization_strength", "l1"},
             {"l2_regularization_strength", "l2"},
             {"use_nesterov", "nesterov"},
             {"global_clipnorm", "clip_norm"},
             {"vocabulary_list", "vocabulary"},
             {"hash_bucket_size", "num_buckets"},
             {"categorical_column", "of"},
             {"categorical_columns", "of"},
             {"source_column", "key"},
             {"shared_embedding_collection_name", "name"},
             {"numeric_column", "numeric"},
             {"bucketized_column", "bucketized"},
             {"categorical_column_with_identity", "identity"},
             {"categorical_column_with_vocabulary_list", "vocabulary"},
             {"categorical_column_with_vocabulary_file", "vocabulary"},
             {"categorical_column_with_hash_bucket", "hash"},
             {"crossed_column", "crossed"},
             {"weighted_categorical_column", "weighted"},
             {"indicator_column", "indicator"},
             {"embedding_column", "embedding"},
             {"shared_embeddings", "shared_embedding"},
             {"shared_embedding_columns", "shared_embedding"},
             {"random_state", "seed"},
             {"random_seed", "seed"},
             {"n_jobs", "threads"},
             {"thread_count", "threads"},
             {"n_estimators", "epochs"},
             {"iterations", "epochs"},
             {"max_iter", "epochs"},
             {"early_stopping_rounds", "patience"},
             {"hidden_layer_sizes", "hidden_units"},
             {"cat_features", "categorical"},
             {"categorical_feature", "categorical"},
             {"text_features", "text"},
             {"verbose", "quiet"}};

static bool spells(const char *text, const char *name)
{
    while (*name && (*text == *name || (*text == '-' && *name == '_'))) {
        text++;
        name++;
    }
    return !*text && !*name;
}

/* The candidate that is our name for `name`, or NULL. Dashes count as underscores. */
static const char *our_name_for(const char *name, const char *const *candidates, size_t count)
{
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        if (!spells(name, names[i].theirs)) continue;
        for (size_t j = 0; j < count; j++)
            if (candidates[j] && spells(candidates[j], names[i].ours)) return candidates[j];
    }
    return NULL;
}

enum { LONGEST_NAME = 64 };

/* Edits between two names, ignoring case; swapping neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    unsigned char edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                const bool differ = ls_ascii_lower(a[i - 1]) != ls_ascii_lower(b[j - 1]);
                best = ls_min(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = ls_min(best, (size_t)edits[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = ls_min(best, (size_t)edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[rows][columns];
}

const char *ls_nearest_name(const char *name, const char *const *candidates, size_t count)
{
    if (!name || !candidates) return NULL;
    const char *ours = our_name_for(name, candidates, count);
    if (ours) return ours;
    const size_t length = strlen(name), allowed = (length + 1) / 3;
    const char *nearest = NULL;
    size_t least = allowed + 1;
    for (size_t i = 0; i < count; i++) {
        if (!candidates[i]) continue;
        size_t distance = edit_distance(name, candidates[i]);
        if (length >= 3 && strstr(candidates[i], name)) distance = ls_min(distance, allowed);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void ls_error_suggest(ls_error *err, const char *name, const char *const *candidates, size_t count)
{
    enum { MOST_LISTED = 16 };
    const char *nearest = ls_nearest_name(name, candidates, count);
    if (nearest) {
        ls_error_append(err, "; did you mean '%s'?", nearest);
        return;
    }
    for (size_t i = 0; i < ls_min(count, MOST_LISTED); i++)
        ls_error_append(err, "%s'%.40s'", i == 0 ? "; the choices are " : ", ", candidates[i]);
    if (count > MOST_LISTED) ls_error_append(err, " and %zu more", count - MOST_LISTED);
}
