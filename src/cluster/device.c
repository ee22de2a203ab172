#include "cluster/device.h"

#include <stdio.h>

#include "base/text/text.h"

enum { MOST_INDEX = 999999 };

static const char *const types[][2] = {{"cpu", "CPU"}, {"gpu", "GPU"}, {"tpu", "TPU"}};

const char *ls_device_type_name(ls_device_type type)
{
    return types[type][1];
}

/* Takes the text up to the separator off the front of `rest`. */
static ls_text take(ls_text *rest, char separator)
{
    const char *end = memchr(rest->bytes, separator, rest->length);
    const ls_text first = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    const size_t used = first.length + (end != NULL);
    *rest = (ls_text){rest->bytes + used, rest->length - used};
    return first;
}

static bool parse_part(ls_text part, ls_device *device)
{
    ls_text key = take(&part, ':');
    size_t replica = 0;
    if (ls_text_is_word(key, "replica")) return ls_parse_count(part, 0, &replica);
    if (ls_text_is_word(key, "task")) return ls_parse_count(part, MOST_INDEX, &device->task);
    if (ls_text_is_word(key, "job")) {
        if (part.length == 0 || part.length >= sizeof device->job) return false;
        (void)snprintf(device->job, sizeof device->job, "%.*s",
                       ls_text_is_word(part, "localhost") ? 0 : (int)part.length, part.bytes);
        return true;
    }
    if (ls_text_is_word(key, "device")) key = take(&part, ':');
    for (size_t type = 0; type < LS_COUNT(types); type++) {
        if (!ls_text_is_word(key, types[type][0])) continue;
        device->type = (ls_device_type)type;
        return part.length == 0 || ls_parse_count(part, MOST_INDEX, &device->index);
    }
    return false;
}

ls_status ls_device_parse(const char *name, ls_device *device, ls_error *err)
{
    *device = (ls_device){0};
    ls_text rest = ls_text_of(name + (*name == '/'));
    bool valid = rest.length > 0;
    while (valid && rest.length > 0)
        valid = parse_part(take(&rest, '/'), device);
    if (valid && (*device->job || device->task == 0)) return LS_OK;
    return ls_refuse(
        err,
        "--device: unknown device '%.100s'; names look like /cpu:0, and {text:'lockstep "
        "devices'} lists them",
        name);
}

ls_device_name ls_device_full_name(const ls_device *device)
{
    ls_device_name name;
    (void)snprintf(name.text, sizeof name.text, "/job:%s/replica:0/task:%zu/device:%s:%zu",
                   *device->job ? device->job : "localhost", device->task, types[device->type][1],
                   device->index);
    return name;
}

static ls_mesh_shape corner_of(const ls_chip *chips, size_t count)
{
    ls_mesh_shape corner;
    for (size_t axis = 0; axis < LS_MESH_AXES; axis++) {
        corner.of[axis] = chips->at[axis];
        for (size_t i = 1; i < count; i++)
            corner.of[axis] = ls_min(corner.of[axis], chips[i].at[axis]);
    }
    return corner;
}

ls_mesh_shape ls_mesh_shape_of(const ls_chip *chips, size_t count)
{
    const ls_mesh_shape corner = corner_of(chips, count);
    ls_mesh_shape shape = {{0}};
    for (size_t axis = 0; axis < LS_MESH_AXES; axis++)
        for (size_t i = 0; i < count; i++)
            shape.of[axis] = ls_max(shape.of[axis], chips[i].at[axis] - corner.of[axis] + 1);
    return shape;
}

#define SHAPE_TEXT "[%zu, %zu, %zu, %zu]"
#define SHAPE_VALUES(shape) (shape).of[0], (shape).of[1], (shape).of[2], (shape).of[3]

/* On TensorFlow's meshes, this gives its shapes: [1,1,1,2], [1,2,1,2] and [2,2,1,2]. */
ls_status ls_mesh_block(ls_mesh_shape mesh, size_t cores, ls_mesh_shape *out, ls_error *err)
{
    static const size_t axes[] = {LS_MESH_CORE, LS_MESH_Y, LS_MESH_X, LS_MESH_Z};
    *out = (ls_mesh_shape){{1, 1, 1, 1}};
    size_t size = 1;
    for (size_t turn = 0; turn < cores * LS_MESH_AXES && size < cores; turn++) {
        const size_t axis = axes[turn % LS_MESH_AXES];
        if (mesh.of[axis] % (2 * out->of[axis]) != 0) continue;
        out->of[axis] *= 2;
        size *= 2;
    }
    if (size == cores) return LS_OK;
    return ls_refuse(
        err,
        "replicas of %zu cores do not fit this host's devices, whose mesh is " SHAPE_TEXT
        "; lower --cores-per-replica",
        cores, SHAPE_VALUES(mesh));
}

/* Blocks go back and forth, as a plough does, and a block's chips in the order of their axes. */
static size_t place_of(const ls_chip *chip, ls_mesh_shape corner, ls_mesh_shape mesh,
                       ls_mesh_shape block)
{
    size_t outer = 0, inner = 0, block_size = 1;
    for (size_t axis = 0; axis < LS_MESH_AXES; axis++) {
        const size_t at = chip->at[axis] - corner.of[axis], blocks = mesh.of[axis] / block.of[axis];
        const bool back = axis != LS_MESH_CORE && outer % 2 == 1;
        outer = outer * blocks + (back ? blocks - 1 - at / block.of[axis] : at / block.of[axis]);
        inner = inner * block.of[axis] + at % block.of[axis];
        block_size *= block.of[axis];
    }
    return outer * block_size + inner;
}

ls_status ls_mesh_assign(const ls_chip *chips, size_t count, ls_mesh_shape block, size_t *order,
                         ls_error *err)
{
    const ls_mesh_shape corner = corner_of(chips, count), mesh = ls_mesh_shape_of(chips, count);
    size_t volume = 1;
    for (size_t axis = 0; axis < LS_MESH_AXES; axis++) {
        if (mesh.of[axis] % block.of[axis] != 0)
            return ls_refuse(
                err,
                "a replica's block " SHAPE_TEXT " does not fit this host's devices, whose "
                "mesh is " SHAPE_TEXT "; give --cores-per-replica in place of --computation-shape",
                SHAPE_VALUES(block), SHAPE_VALUES(mesh));
        volume *= mesh.of[axis];
    }
    size_t placed = 0;
    for (size_t i = 0; i < count; i++)
        order[i] = count;
    for (size_t i = 0; volume == count && i < count; i++) {
        size_t *place = &order[place_of(&chips[i], corner, mesh, block)];
        placed += *place == count;
        *place = i;
    }
    if (placed == count) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this host's %zu devices do not fill their mesh of " SHAPE_TEXT
                   "; name them with --device",
                   count, SHAPE_VALUES(mesh));
}
