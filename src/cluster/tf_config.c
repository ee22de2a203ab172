/* TensorFlow's description of a cluster. Keys that say nothing about who is where, such as
 * `environment` and `rpc_layer`, are ignored, because platforms add their own. */
#include "base/json.h"
#include "base/numbers.h"
#include "cluster/resolvers.h"
#include "lockstep/settings.h"

/* In the order of the members, so the trainers come first and the leader first of them. */
typedef enum job { CHIEF, MASTER, WORKER, PS, EVALUATOR, JOB_COUNT } job;
static const char *const job_names[JOB_COUNT] = {"chief", "master", "worker", "ps", "evaluator"};

typedef struct roster {
    ls_member *members;
    size_t count;
    ls_range of[JOB_COUNT];
} roster;

/* Generators write null for what they leave out. */
static json_t *field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static ls_status find_job(const char *where, const char *name, job *out, ls_error *err)
{
    for (*out = 0; *out < JOB_COUNT; ++*out)
        if (strcmp(name, job_names[*out]) == 0) return LS_OK;
    const ls_status status = ls_refuse(err, "%s: unknown job '%.60s'", where, name);
    ls_error_suggest(err, name, job_names, JOB_COUNT);
    return status;
}

static ls_status count_tasks(json_t *jobs, roster *all, ls_error *err)
{
    if (jobs && !json_is_object(jobs))
        return ls_refuse(err, "cluster must be an object, such as {\"worker\": [\"HOST:PORT\"]}");
    for (void *at = json_object_iter(jobs); at; at = json_object_iter_next(jobs, at)) {
        const json_t *tasks = json_object_iter_value(at);
        job which = CHIEF;
        LS_TRY(find_job("cluster", json_object_iter_key(at), &which, err));
        if (!json_is_array(tasks) && !json_is_object(tasks) && !json_is_null(tasks))
            return ls_refuse(
                err, "cluster.%s must be a list of addresses, or a map from index to address",
                job_names[which]);
        const size_t count = json_array_size(tasks) + json_object_size(tasks);
        if (count > 1 && which != WORKER && which != PS)
            return ls_refuse(err, "cluster.%s has %zu tasks, but there can be only one",
                             job_names[which], count);
        all->of[which].count = count;
    }
    for (job which = 0; which < JOB_COUNT; which++) {
        all->of[which].first = all->count;
        all->count += all->of[which].count;
    }
    return LS_OK;
}

static ls_status read_member(ls_arena *arena, job which, size_t index, const json_t *address,
                             ls_member *member, ls_error *err)
{
    *member = ls_member_named(arena, job_names[which], index);
    const ls_status status = json_is_string(address)
                                 ? ls_address_parse(arena, json_string_value(address), member, err)
                                 : ls_refuse(err, "an address must be a string, \"HOST:PORT\"");
    if (status != LS_OK) ls_error_prefix(err, "cluster.%s[%zu]", job_names[which], index);
    return status;
}

static int by_index(const void *a, const void *b)
{
    const size_t left = ((const ls_member *)a)->index, right = ((const ls_member *)b)->index;
    return (left > right) - (left < right);
}

/* As in TensorFlow, a map may leave gaps. */
static ls_status read_job(ls_arena *arena, job which, json_t *tasks, ls_member *members,
                          ls_error *err)
{
    for (size_t i = 0; i < json_array_size(tasks); i++)
        LS_TRY(read_member(arena, which, i, json_array_get(tasks, i), &members[i], err));
    size_t count = 0;
    for (void *at = json_object_iter(tasks); at; at = json_object_iter_next(tasks, at)) {
        const ls_text key = ls_text_of(json_object_iter_key(at));
        size_t index = 0;
        if (!ls_parse_count(key, LS_MOST_TASKS, &index))
            return ls_refuse(err, "cluster.%s has the key '%.*s', which is not a task's index",
                             job_names[which], LS_QUOTED(key));
        LS_TRY(
            read_member(arena, which, index, json_object_iter_value(at), &members[count++], err));
    }
    qsort(members, count, sizeof *members, by_index);
    for (size_t i = 1; i < count; i++)
        if (members[i].index == members[i - 1].index)
            return ls_refuse(err, "cluster.%s has the index %zu twice", job_names[which],
                             members[i].index);
    return LS_OK;
}

static int by_address(const void *a, const void *b)
{
    const ls_member *left = a, *right = b;
    const int order = strcmp(left->host, right->host);
    return order != 0 ? order : strcmp(left->port, right->port);
}

static ls_status check_addresses_differ(ls_arena *arena, const roster *all, ls_error *err)
{
    ls_member *sorted = LS_NEW(arena, ls_member, all->count);
    if (!sorted) return ls_fail_memory(err);
    memcpy(sorted, all->members, all->count * sizeof *sorted);
    qsort(sorted, all->count, sizeof *sorted, by_address);
    for (const ls_member *each = sorted + 1; each < sorted + all->count; each++)
        if (by_address(each - 1, each) == 0)
            return ls_refuse(
                err,
                "cluster.%s[%zu] and cluster.%s[%zu] both have port %s of %s; give each "
                "task its own address",
                each[-1].job, each[-1].index, each->job, each->index, each->port, each->host);
    return LS_OK;
}

static ls_status read_members(ls_arena *arena, const json_t *jobs, roster *all, ls_error *err)
{
    /* One more, for an evaluator that is not listed. */
    all->members = LS_NEW(arena, ls_member, all->count + 1);
    if (!all->members) return ls_fail_memory(err);
    for (job which = 0; which < JOB_COUNT; which++)
        LS_TRY(read_job(arena, which, field(jobs, job_names[which]),
                        all->members + all->of[which].first, err));
    if (all->of[PS].first == 0)
        return ls_refuse(err, "cluster has no chief, master or worker, so nobody would train");
    if (all->of[WORKER].first == 0 && all->members[0].index != 0)
        return ls_refuse(err, "cluster.worker has no task 0, which leads when there is no chief");
    if (all->of[MASTER].count > 0 && all->of[CHIEF].count > 0)
        return ls_refuse(err, "cluster has both a chief and a master; keep one");
    return check_addresses_differ(arena, all, err);
}

/* `task` is a non-empty object. The index may be left out where it could only be 0. */
static ls_status read_task(const json_t *task, const roster *all, job *which, size_t *index,
                           ls_error *err)
{
    const char *type = ls_json_text(task, "type");
    if (!type) return ls_refuse(err, "task.type must be a job's name, such as \"worker\"");
    LS_TRY(find_job("task.type", type, which, err));
    const json_t *given = field(task, "index");
    const char *text = json_string_value(given);
    *index = 0;
    if (!given && all->of[*which].count > 1)
        return ls_refuse(err, "task.index is missing, and cluster.%s has %zu tasks", type,
                         all->of[*which].count);
    if (!given || (text && ls_parse_count(ls_text_of(text), LS_MOST_TASKS, index))) return LS_OK;
    if (!json_is_integer(given) || json_integer_value(given) < 0)
        return ls_refuse(err, "task.index must be a whole number, from 0");
    *index = (size_t)json_integer_value(given);
    return LS_OK;
}

static ls_status find_self(ls_arena *arena, const json_t *task, roster *all, size_t *out,
                           ls_error *err)
{
    *out = 0;
    if (json_object_size(task) == 0 && all->count == 1) return LS_OK;
    if (json_object_size(task) == 0)
        return ls_refuse(err,
                         "task is missing; say which of the %zu tasks this is, as in \"task\": "
                         "{\"type\": \"%s\", \"index\": 0}",
                         all->count, all->members[0].job);
    job which = CHIEF;
    size_t index = 0;
    LS_TRY(read_task(task, all, &which, &index, err));
    ls_range *tasks = &all->of[which];
    if (which == EVALUATOR && tasks->count == 0) {
        all->members[all->count++] = ls_member_named(arena, job_names[which], 0);
        tasks->count = 1;
    }
    if (tasks->count == 0)
        return ls_refuse(err, "task.type is '%s', but cluster has no such job", job_names[which]);
    for (*out = tasks->first; *out < tasks->first + tasks->count; ++*out)
        if (all->members[*out].index == index) return LS_OK;
    return ls_refuse(err, "task.index is %zu, but cluster.%s has no such task; its last is %zu",
                     index, job_names[which], all->members[*out - 1].index);
}

static void describe(const roster *all, size_t self, ls_cluster *cluster)
{
    const ls_range servers = all->of[PS], evaluator = all->of[EVALUATOR];
    cluster->source = "TF_CONFIG";
    cluster->trainers = all->members;
    cluster->trainer_count = servers.first;
    cluster->servers = servers.count > 0 ? all->members + servers.first : NULL;
    cluster->server_count = servers.count;
    cluster->evaluator = evaluator.count > 0 ? all->members + evaluator.first : NULL;
    cluster->self = all->members + self;
    cluster->rank = self;
    if (self >= servers.first) {
        cluster->role = self < evaluator.first ? LS_ROLE_SERVER : LS_ROLE_EVALUATOR;
        cluster->rank -= self < evaluator.first ? servers.first : evaluator.first;
    }
    size_t here = 0;
    for (size_t i = 0; cluster->self->host && i < cluster->trainer_count; i++)
        here += ls_same_host(cluster->trainers[i].host, cluster->self->host);
    cluster->neighbour_count = ls_neighbour_count(here, ls_parent_cpus());
}

/* Kubeflow's dynamic workers are told of no trainer but themselves, so each would train alone. Up
 * to 1.6 it gives that another key. Since then only its shape tells: always and only a map of
 * workers and the key ps. */
static ls_status check_whole(const json_t *config, ls_error *err)
{
    if (field(config, "sparseCluster") && !field(config, "cluster"))
        return ls_refuse(err, "sparseCluster lists only some tasks; turn enableDynamicWorker off");
    const json_t *jobs = field(config, "cluster"), *workers = field(jobs, "worker");
    if (json_object_size(jobs) != 2 || !json_object_get(jobs, "ps") || !json_is_object(workers) ||
        json_object_size(workers) > 1)
        return LS_OK;
    return ls_refuse(err, "cluster seems to list only some tasks, as Kubeflow gives it to dynamic "
                          "workers; turn enableDynamicWorker off, or if there is just one worker, "
                          "give cluster.worker as a list");
}

/* A task that missed its cluster would train alone, and nothing would show it. */
static ls_status check_meant_alone(json_t *config, const roster *none, ls_error *err)
{
    static const char *const wanted = "cluster";
    for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, wanted) != 0 && ls_nearest_name(key, &wanted, 1))
            return ls_refuse(err, "unknown key '%.60s'; did you mean 'cluster'?", key);
    }
    const json_t *task = field(config, "task");
    if (json_object_size(task) == 0) return LS_OK;
    job which = CHIEF;
    size_t index = 0;
    LS_TRY(read_task(task, none, &which, &index, err));
    if (which <= WORKER && index == 0) return LS_OK;
    return ls_refuse(err, "task is %s %zu, but cluster is missing or empty", job_names[which],
                     index);
}

static bool has_its_own_role(const char *name)
{
    static const char *const roles[] = {"coordinator", "chief", "master", "ps", "evaluator"};
    for (size_t i = 0; i < LS_COUNT(roles); i++)
        if (strcmp(name, roles[i]) == 0) return true;
    return false;
}

/* NULL unless there is exactly one. */
static const char *only_other_job(json_t *jobs)
{
    const char *found = NULL;
    for (void *at = json_object_iter(jobs); at; at = json_object_iter_next(jobs, at)) {
        if (has_its_own_role(json_object_iter_key(at))) continue;
        if (found) return NULL;
        found = json_object_iter_key(at);
    }
    return found;
}

/* A TPU's hosts may be a job of any name. This settles the cluster's `tpu_job`, which is empty
 * unless the user named it. If the config has that job, it becomes "worker" there. */
static ls_status find_tpu_job(json_t *config, ls_cluster *cluster, bool *renamed, ls_error *err)
{
    json_t *jobs = json_object_get(config, "cluster"), *task = json_object_get(config, "task");
    if (ls_json_text_is(task, "type", "coordinator"))
        return ls_refuse(
            err,
            "a coordinator has no part here, as each of the TPU's hosts runs the command itself");
    (void)json_object_del(jobs, "coordinator");
    const char *stated =
        *cluster->tpu_job ? cluster->tpu_job
                          : ls_json_text(json_object_get(config, "service"), "tpu_worker_job_name");
    const char *found = stated ? stated : only_other_job(jobs);
    const char *name = cluster->tpu_job =
        ls_arena_format(&cluster->arena, "%s", found ? found : LS_USUAL_TPU_JOB);
    if (!name) return ls_fail_memory(err);
    json_t *hosts = json_object_get(jobs, name);
    if (stated && !hosts && json_object_size(jobs) > 0)
        return ls_refuse(err, "cluster has no job '%.60s', which was named as the TPU's", name);
    *renamed = hosts && strcmp(name, "worker") != 0 && !has_its_own_role(name);
    if (!*renamed) return LS_OK;
    if (json_object_get(jobs, "worker"))
        return ls_refuse(
            err, "cluster has both '%.60s' and 'worker'; only the TPU's hosts train, so keep one",
            name);
    const bool done = json_object_set(jobs, "worker", hosts) == 0 &&
                      json_object_del(jobs, name) == 0 &&
                      (!ls_json_text_is(task, "type", name) ||
                       json_object_set_new(task, "type", json_string("worker")) == 0);
    return done ? LS_OK : ls_fail_memory(err);
}

static void rename_workers(ls_arena *arena, const roster *all, const char *name)
{
    for (size_t i = 0; i < all->of[WORKER].count; i++) {
        ls_member *each = &all->members[all->of[WORKER].first + i];
        each->job = name;
        each->name = ls_member_named(arena, name, each->index).name;
    }
}

static ls_status read_config(json_t *config, ls_cluster *cluster, ls_error *err)
{
    ls_arena *arena = &cluster->arena;
    if (!json_is_object(config))
        return ls_refuse(err, "it must be a JSON object, with the keys cluster and task");
    const json_t *task = field(config, "task"), *model_dir = field(config, "model_dir");
    if (task && !json_is_object(task))
        return ls_refuse(err,
                         "task must be an object, such as {\"type\": \"worker\", \"index\": 0}");
    if (model_dir && json_string_length(model_dir) == 0)
        return ls_refuse(err, "model_dir must be a string that names a directory");
    if (model_dir) cluster->model_dir = ls_arena_format(arena, "%s", json_string_value(model_dir));

    roster all = {0};
    size_t self = 0;
    bool renamed = false;
    LS_TRY(check_whole(config, err));
    if (cluster->tpu_job) LS_TRY(find_tpu_job(config, cluster, &renamed, err));
    LS_TRY(count_tasks(field(config, "cluster"), &all, err));
    LS_TRY(ls_arena_check(arena, err));
    if (all.count == 0) return check_meant_alone(config, &all, err);
    LS_TRY(read_members(arena, field(config, "cluster"), &all, err));
    LS_TRY(find_self(arena, task, &all, &self, err));
    if (all.of[MASTER].count > 0 && all.of[EVALUATOR].count > 0)
        return ls_refuse(err, "cluster.master does the evaluating, so there can be no evaluator "
                              "beside it; rename it to chief");
    if (renamed) rename_workers(arena, &all, cluster->tpu_job);
    LS_TRY(ls_arena_check(arena, err));
    describe(&all, self, cluster);
    return LS_OK;
}

ls_status ls_resolve_tf_config(ls_cluster *cluster, ls_error *err)
{
    const char *text = ls_environment("TF_CONFIG");
    if (!text || text[strspn(text, " \t\r\n")] == '\0') return LS_OK;
    json_error_t syntax;
    json_t *config = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &syntax);
    if (!config && (!syntax.text[0] || json_error_code(&syntax) == json_error_out_of_memory))
        return ls_fail_memory(err);
    if (!config)
        return ls_refuse(err, "TF_CONFIG is not valid JSON: at character %d, %s", syntax.position,
                         syntax.text);
    const ls_status status = read_config(config, cluster, err);
    json_decref(config);
    if (status != LS_OK) ls_error_prefix(err, "TF_CONFIG");
    return status;
}
