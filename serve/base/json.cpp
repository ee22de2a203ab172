/* simdjson does the parsing. Its interface is C++, which goes no further than this file. */
#include "base/json.h"

#include <simdjson.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace ondemand = simdjson::ondemand;

struct json_reader {
    ondemand::parser parser;
    std::string padded;
    std::vector<token> tokens;
    std::vector<size_t> open; /* the arrays and objects around the value being read */
};

namespace
{

struct fault {
    json_outcome outcome;
    std::string what;
};

bool take_any(std::string_view &text, char one, char other)
{
    const bool found = !text.empty() && (text.front() == one || text.front() == other);
    text.remove_prefix(found ? 1 : 0);
    return found;
}

bool take_digits(std::string_view &text)
{
    const size_t before = text.size();
    while (!text.empty() && text.front() >= '0' && text.front() <= '9')
        text.remove_prefix(1);
    return text.size() < before;
}

/* simdjson checks only the numbers that it converts, and an id may have more digits than it can. */
bool is_number(std::string_view text)
{
    take_any(text, '-', '-');
    if (!take_any(text, '0', '0') && !take_digits(text)) return text == "Infinity";
    if (take_any(text, '.', '.') && !take_digits(text)) return false;
    if (!take_any(text, 'e', 'E')) return text.empty();
    take_any(text, '+', '-');
    return take_digits(text) && text.empty();
}

void add(json_reader &self, token_kind kind, std::string_view text)
{
    if (self.tokens.size() == JSON_MOST_VALUES)
        throw fault{JSON_TOO_LARGE, "there are over " + std::to_string(JSON_MOST_VALUES) +
                                        " keys and values; send fewer rows at a time"};
    token &made = self.tokens.emplace_back();
    made.kind = kind;
    made.size = static_cast<uint32_t>(text.size());
    made.text = text.data();
}

void add_word(json_reader &self, std::string_view word)
{
    while (!word.empty() && (word.back() == ' ' || word.back() == '\n' || word.back() == '\r' ||
                             word.back() == '\t'))
        word.remove_suffix(1);
    if (is_number(word))
        add(self, TOKEN_NUMBER, word);
    else if (word == "null" || word == "NaN")
        add(self, TOKEN_NULL, word);
    else if (word == "true" || word == "false")
        add(self, TOKEN_BOOLEAN, word);
    else
        throw fault{JSON_MALFORMED, "'" + std::string(word.substr(0, 30)) + "' is not a value"};
}

size_t begin_items(json_reader &self, token_kind kind)
{
    if (self.open.size() == JSON_MOST_DEPTH)
        throw fault{JSON_MALFORMED,
                    "it is nested over " + std::to_string(JSON_MOST_DEPTH) + " levels deep"};
    add(self, kind, {});
    self.tokens.back().extent = 0;
    return self.open.emplace_back(self.tokens.size() - 1);
}

void end_items(json_reader &self, size_t place)
{
    self.tokens[place].extent = self.tokens.size() - place - 1;
    self.open.pop_back();
}

// NOLINTBEGIN(misc-no-recursion): JSON_MOST_DEPTH bounds it
void add_value(json_reader &self, ondemand::value value);

void add_object(json_reader &self, ondemand::object object)
{
    const size_t place = begin_items(self, TOKEN_OBJECT);
    for (ondemand::field field : object) {
        add(self, TOKEN_STRING, field.unescaped_key());
        self.tokens[place].extent = self.tokens.size() - 1; /* for now, where its latest key is */
        add_value(self, field.value());
        self.tokens[place].size++;
    }
    end_items(self, place);
}

void add_array(json_reader &self, ondemand::array array)
{
    const size_t place = begin_items(self, TOKEN_ARRAY);
    for (ondemand::value item : array) {
        add_value(self, item);
        self.tokens[place].size++;
    }
    end_items(self, place);
}

void add_value(json_reader &self, ondemand::value value)
{
    const std::string_view written = value.raw_json_token();
    switch (written.empty() ? '\0' : written.front()) {
    case '{': add_object(self, value.get_object()); break;
    case '[': add_array(self, value.get_array()); break;
    case '"': add(self, TOKEN_STRING, value.get_string()); break;
    default: add_word(self, written);
    }
}
// NOLINTEND(misc-no-recursion)

/* Such as instances[3].age, which names the row and the column. */
std::string path_of(const json_reader &self)
{
    std::string path;
    for (const size_t place : self.open) {
        const token &around = self.tokens[place];
        if (around.kind == TOKEN_ARRAY) path += "[" + std::to_string(around.size) + "]";
        if (around.kind == TOKEN_ARRAY || around.extent == 0) continue;
        const token &key = self.tokens[around.extent];
        path.append(path.empty() ? "" : ".").append(key.text, std::min<size_t>(key.size, 60));
    }
    return path;
}

fault fault_of(simdjson::error_code code)
{
    switch (code) {
    case simdjson::MEMALLOC: return {JSON_NO_MEMORY, ""};
    case simdjson::CAPACITY: return {JSON_TOO_LARGE, "it is over 4 GiB"};
    case simdjson::EMPTY: return {JSON_MALFORMED, "the body is empty"};
    case simdjson::INCORRECT_TYPE: return {JSON_MALFORMED, "it must be an object"};
    case simdjson::UTF8_ERROR: return {JSON_MALFORMED, "it is not UTF-8"};
    case simdjson::UNCLOSED_STRING: return {JSON_MALFORMED, "a string has no closing quote"};
    case simdjson::UNESCAPED_CHARS: return {JSON_MALFORMED, "a string holds a control character"};
    case simdjson::STRING_ERROR: return {JSON_MALFORMED, "a string has a bad escape"};
    default: return {JSON_MALFORMED, "a comma, colon, quote or bracket is missing or out of place"};
    }
}

void read_document(json_reader &self, std::string_view text)
{
    self.padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    try {
        ondemand::document document =
            self.parser.iterate(self.padded.data(), text.size(), self.padded.size());
        add_object(self, document.get_object());
        if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
            throw fault{JSON_MALFORMED, "more follows the object"};
    } catch (const simdjson::simdjson_error &error) {
        throw fault_of(error.error());
    }
}

json_outcome read_or_explain(json_reader &self, std::string_view text, char *message, size_t size)
{
    try {
        read_document(self, text);
        return JSON_READ;
    } catch (const fault &found) {
        const std::string path = path_of(self);
        (void)std::snprintf(message, size, "cannot read the JSON%s%s: %s",
                            path.empty() ? "" : " at ", path.c_str(), found.what.c_str());
        return found.outcome;
    }
}

} // namespace

json_reader *json_reader_create()
{
    return new (std::nothrow) json_reader;
}

void json_reader_destroy(json_reader *reader)
{
    delete reader;
}

json_outcome json_read(json_reader *reader, const char *text, size_t length, const token **out,
                       char *message, size_t message_size)
{
    reader->tokens.clear();
    reader->open.clear();
    try {
        const json_outcome outcome =
            read_or_explain(*reader, {text, length}, message, message_size);
        *out = reader->tokens.data();
        return outcome;
    } catch (const std::bad_alloc &) {
        return JSON_NO_MEMORY;
    }
}
