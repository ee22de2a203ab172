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
    return ls_fail(err, LS_INVALID_ARGUMENT,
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
