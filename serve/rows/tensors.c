#include "rows/binary.h"
#include "rows/readers.h"

typedef struct datatype {
    const char *name;
    binary_type type; /* text has the size 0 */
} datatype;

static const datatype datatypes[] = {{"BYTES"},
                                     {"FP32", {BINARY_FLOAT, 4}},
                                     {"FP64", {BINARY_FLOAT, 8}},
                                     {"INT8", {BINARY_SIGNED, 1}},
                                     {"INT16", {BINARY_SIGNED, 2}},
                                     {"INT32", {BINARY_SIGNED, 4}},
                                     {"INT64", {BINARY_SIGNED, 8}},
                                     {"UINT8", {BINARY_UNSIGNED, 1}},
                                     {"UINT16", {BINARY_UNSIGNED, 2}},
                                     {"UINT32", {BINARY_UNSIGNED, 4}},
                                     {"UINT64", {BINARY_UNSIGNED, 8}},
                                     {"BOOL", {BINARY_BOOLEAN, 1}}};

typedef struct tensor {
    batch_column *column;
    const char *name;
    const datatype *datatype;
    uint64_t rows, width;
    const token *next, *end; /* its values in JSON, if it has them there */
    span bytes;              /* or else these */
} tensor;

static bool read_datatype(const batch *to, tensor *self, const token *name)
{
    for (size_t i = 0; token_is(name, TOKEN_STRING) && i < COUNT(datatypes); i++)
        if (span_is(token_text(name), datatypes[i].name)) self->datatype = &datatypes[i];
    if (self->datatype) return true;
    return REFUSE(
        to->why,
        "input '%s' needs a datatype: BYTES, FP32, FP64, BOOL, or INT or UINT with 8, 16, "
        "32 or 64",
        self->name);
}

/* The first dimension counts the rows, and the others the values of each. */
static bool read_shape(const batch *to, tensor *self, const token *shape)
{
    self->rows = self->width = 1;
    if (!token_is(shape, TOKEN_ARRAY))
        return REFUSE(to->why, "input '%s' needs a shape, such as [2, 1] for two rows", self->name);
    FOR_EACH_ITEM (each, shape) {
        uint64_t size = 0;
        uint64_t *product = each == shape + 1 ? &self->rows : &self->width;
        if (!token_to_count(each, &size) || __builtin_mul_overflow(*product, size, product))
            return REFUSE(to->why, "the shape of input '%s' must be a list of counts", self->name);
    }
    return batch_admit(to, self->rows);
}

static bool take_bytes(span *from, uint64_t size, span *out)
{
    if (size > from->length) return false;
    *out = (span){from->bytes, size};
    *from = (span){from->bytes + size, from->length - size};
    return true;
}

static bool refuse_count(const batch *to, const tensor *self, const char *comparison)
{
    return REFUSE(to->why, "input '%s' has %s values than its shape says", self->name, comparison);
}

static bool read_binary_value(batch *to, tensor *self)
{
    const binary_type type = self->datatype->type;
    span value;
    if (!take_bytes(&self->bytes, type.size > 0 ? type.size : sizeof(uint32_t), &value))
        return refuse_count(to, self, "fewer");
    if (type.size > 0) return batch_put_binary(to, self->column, type, value.bytes);
    if (!take_bytes(&self->bytes, unsigned_at(value.bytes, sizeof(uint32_t)), &value))
        return refuse_count(to, self, "fewer");
    return batch_put_text(to, self->column, value);
}

static bool has_written_value(tensor *self)
{
    while (self->next < self->end && self->next->kind == TOKEN_ARRAY)
        self->next++;
    return self->next < self->end;
}

/* Clients write a float with a double's digits, which must mean what its bytes would. */
static bool read_written_value(batch *to, tensor *self)
{
    if (!has_written_value(self)) return refuse_count(to, self, "fewer");
    const token *value = self->next++;
    const binary_type type = self->datatype->type;
    char text[64];
    if (type.size > 0 && value->kind == TOKEN_STRING)
        return REFUSE_CELL(to, self->column, "'%.*s' is text, but the datatype is %s",
                           QUOTED(token_text(value)), self->datatype->name);
    if (type.kind != BINARY_FLOAT || type.size != sizeof(float) || value->kind != TOKEN_NUMBER ||
        value->size >= sizeof text)
        return read_json_value(to, self->column, value);
    memcpy(text, value->text, value->size);
    text[value->size] = '\0';
    const float narrow = strtof(text, NULL);
    return batch_put_binary(to, self->column, type, (const char *)&narrow);
}

static bool read_values(batch *to, tensor *self)
{
    const bool is_written = self->next != NULL;
    for (uint64_t row = 0; row < self->rows; row++) {
        for (uint64_t i = 0; i < self->width; i++)
            if (!(is_written ? read_written_value : read_binary_value)(to, self)) return false;
        if (!batch_end_row(to, self->column)) return false;
    }
    if (is_written ? has_written_value(self) : self->bytes.length > 0)
        return refuse_count(to, self, "more");
    return true;
}

static bool read_tensor(batch *to, const token *input, span *binary)
{
    const token *name = token_member(input, "name"), *data = token_member(input, "data"),
                *size = token_member(token_member(input, "parameters"), "binary_data_size");
    if (!token_is(name, TOKEN_STRING)) return REFUSE(to->why, "each input needs a name");
    tensor self = {.column = batch_find(to, token_text(name))};
    uint64_t byte_count = 0;
    if (size && !(token_to_count(size, &byte_count) && take_bytes(binary, byte_count, &self.bytes)))
        return REFUSE(to->why,
                      "input '%.*s' has a binary_data_size that the bytes after the JSON lack",
                      QUOTED(token_text(name)));
    if (!self.column) return true;
    self.name = self.column->input->name.bytes;
    if (self.column->rows > 0) return REFUSE(to->why, "input '%s' is given twice", self.name);
    if (size ? data != NULL : !token_is(data, TOKEN_ARRAY))
        return REFUSE(to->why, "input '%s' needs either a list as its data, or a binary_data_size",
                      self.name);
    if (data) {
        self.next = data;
        self.end = token_after(data);
    }
    return read_datatype(to, &self, token_member(input, "datatype")) &&
           read_shape(to, &self, token_member(input, "shape")) && read_values(to, &self);
}

bool read_tensors(batch *to, const token *inputs, span binary)
{
    if (!token_is(inputs, TOKEN_ARRAY))
        return REFUSE(to->why, "the request needs 'inputs', a list with a tensor for each column");
    FOR_EACH_ITEM (input, inputs)
        if (!read_tensor(to, input, &binary)) return false;
    if (binary.length > 0)
        return REFUSE(to->why, "%zu bytes after the JSON belong to no input's binary_data_size",
                      binary.length);
    batch_share_single_rows(to);
    return true;
}
