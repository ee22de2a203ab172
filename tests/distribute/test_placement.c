/* How the placement settings resolve, and which are refused. */
#include "distribute/placement/placement.h"
#include "support/testing.h"

/* Destroys the settings. */
static ls_status resolve(ls_settings *settings, ls_placement *placement)
{
    ls_status status = ls_settings_check(settings, &err);
    *placement = (ls_placement){0};
    if (status == LS_OK)
        status = ls_placement_resolve(&job_of(settings)->placement, placement, &err);
    ls_settings_destroy(settings);
    return status;
}

static void expect_placement(ls_settings *settings, const char *strategy, size_t replicas,
                             size_t cores, size_t copies, size_t last_device)
{
    ls_placement placement;
    OK(resolve(settings, &placement));
    assert_string_equal(placement.strategy, strategy);
    assert_int_equal(placement.replica_count, replicas);
    assert_int_equal(placement.cores_per_replica, cores);
    assert_int_equal(placement.copies, copies);
    assert_int_equal(placement.devices[replicas - 1].index, last_device);
    ls_placement_release(&placement);
}

TEST(settings_imply_the_strategy_and_its_replicas)
{
    expect_placement(SETTINGS("threads=4"), "default", 1, 1, 1, 0);
    expect_placement(SETTINGS("device=/device:CPU:5"), "one-device", 1, 1, 1, 5);
    expect_placement(SETTINGS("num_shards=3"), "mirrored", 3, 1, 1, 2);
    expect_placement(SETTINGS("strategy=mirrored", "threads=6", "cores_per_replica=2"), "mirrored",
                     3, 2, 1, 4);
    expect_placement(SETTINGS("replicas=2", "computation_shape=2,1,2", "packed_variables=false"),
                     "mirrored", 2, 4, 2, 4);
    expect_placement(SETTINGS("device=cpu:3,/job:localhost/replica:0/task:0/device:CPU:1"),
                     "mirrored", 2, 1, 1, 1);
    expect_placement(SETTINGS("strategy=parameter-server", "replicas=2", "packed_variables=false"),
                     "parameter-server", 2, 1, 1, 1);
}

static void expect_refusal(ls_settings *settings, const char *text)
{
    ls_placement placement;
    REFUSED(resolve(settings, &placement), LS_INVALID_ARGUMENT, text);
    ls_placement_release(&placement);
}

TEST(a_mistake_names_its_setting)
{
    expect_refusal(SETTINGS("cores_per_replica=3"),
                   "--cores-per-replica takes 1, 2, 4 or 8, not 3");
    expect_refusal(SETTINGS("cores_per_replica=16"), "not 16");
    expect_refusal(SETTINGS("cores_per_replica=0"), "not 0");
    expect_refusal(SETTINGS("computation_shape=2,2"), "--computation-shape takes three");
    expect_refusal(SETTINGS("computation_shape=1,3,1"),
                   "--computation-shape takes a whole number from 1 to 2");
    expect_refusal(SETTINGS("computation_shape=1,2,1", "cores_per_replica=4"), "makes 2 cores");
    expect_refusal(SETTINGS("num_shards=3", "replicas=2"),
                   "--replicas makes 2 replicas, and --num-shards makes 3");
    expect_refusal(SETTINGS("num_shards=0"), "--num-shards");
    expect_refusal(SETTINGS("strategy=one-device", "replicas=2"), "has one replica");
    expect_refusal(SETTINGS("strategy=default", "device=/cpu:0"), "takes no --device");
    expect_refusal(SETTINGS("device=/xpu:0"), "unknown device '/xpu:0'");
    expect_refusal(SETTINGS("device=/cpu:x"), "unknown device");
    expect_refusal(SETTINGS("device=/cpu:1,CPU:1"), "twice");
    expect_refusal(SETTINGS("device=/cpu:0,/cpu:1,/cpu:2", "cores_per_replica=2"),
                   "--device lists 3");
    expect_refusal(SETTINGS("input_mode=per-replica", "cores_per_replica=2"),
                   "--input-mode per-replica");
    expect_refusal(SETTINGS("initial_infeed_sleep_secs=-1"), "--initial-infeed-sleep-secs");
    const char *const lengths[] = {"0", "-2", "1.5", "2d", "s", "0s"};
    for (size_t i = 0; i < LS_COUNT(lengths); i++) {
        ls_settings *settings = ls_settings_create();
        ls_settings_set(settings, "iterations_per_loop", lengths[i]);
        expect_refusal(settings, "--iterations-per-loop takes a count");
    }
}

TEST(a_time_becomes_a_steady_count)
{
    ls_pace pace;
    OK(ls_pace_parse("1m", &pace, &err));
    assert_int_equal(pace.steps, 1);
    ls_pace_record(&pace, 1, 0.5);
    assert_int_equal(pace.steps, 120);
    ls_pace_record(&pace, 120, 120 * 0.54);
    assert_int_equal(pace.steps, 120);
    for (int loop = 0; loop < LS_PACE_MEMORY; loop++)
        ls_pace_record(&pace, 10, 10 * 200.0);
    assert_int_equal(pace.steps, 1);
    OK(ls_pace_parse("7", &pace, &err));
    ls_pace_record(&pace, 7, 100);
    assert_int_equal(pace.steps, 7);
}

TEST(replicas_divide_a_batch_in_order_and_by_grains)
{
    const size_t sizes[] = {1, 8, 13, 100, 256, 1003};
    for (size_t i = 0; i < LS_COUNT(sizes) * 9 * 3; i++) {
        const size_t size = sizes[i % 6], workers = 1 + i / 6 % 9, replicas = 1 + i / 54,
                     rows = size - size / 3;
        size_t next = 0;
        for (size_t coord = 0; coord < workers * replicas; coord++) {
            const ls_range own = ls_coord_rows(
                (ls_replica_coord){coord / replicas, workers, coord % replicas, replicas}, size,
                rows);
            assert_int_equal(own.first, next);
            assert_true(own.count == 0 || own.first % ls_grain_rows(size) == 0);
            next += own.count;
        }
        assert_int_equal(next, rows);
    }
}

RUN_TESTS(CASE(settings_imply_the_strategy_and_its_replicas), CASE(a_mistake_names_its_setting),
          CASE(a_time_becomes_a_steady_count), CASE(replicas_divide_a_batch_in_order_and_by_grains))
