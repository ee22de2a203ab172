#include "settings/tensorflow_names.h"

#include <stdbool.h>

#include "base/numbers.h"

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
             {"shared_embedding_columns", "shared_embedding"}};

static bool spells(const char *text, const char *name)
{
    while (*name && (*text == *name || (*text == '-' && *name == '_'))) {
        text++;
        name++;
    }
    return !*text && !*name;
}

const char *ls_our_name_for(const char *name, const char *const *candidates, size_t count)
{
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        if (!spells(name, names[i].theirs)) continue;
        for (size_t j = 0; j < count; j++)
            if (candidates[j] && spells(candidates[j], names[i].ours)) return candidates[j];
    }
    return NULL;
}
