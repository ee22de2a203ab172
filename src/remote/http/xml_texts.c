#include "remote/http/xml_texts.h"

#include <expat.h>

#include "base/buffer.h"

typedef struct reading {
    json_t *texts;
    ls_buffer text; /* since the last tag */
    bool failed;
} reading;

static void start(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    ((reading *)context)->text.size = 0;
}

static void add_text(void *context, const char *bytes, int length)
{
    reading *own = context;
    own->failed |= !ls_buffer_append(&own->text, bytes, (size_t)length);
}

static void end(void *context, const char *name)
{
    reading *own = context;
    if (!json_object_get(own->texts, name))
        (void)json_object_set_new(own->texts, name, json_array());
    json_t *text = json_stringn(own->text.data ? own->text.data : "", own->text.size);
    own->failed |= json_array_append_new(json_object_get(own->texts, name), text) != 0;
    own->text.size = 0;
}

json_t *ls_xml_texts(ls_text document)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser) return NULL;
    reading own = {.texts = json_object()};
    XML_SetUserData(parser, &own);
    XML_SetElementHandler(parser, start, end);
    XML_SetCharacterDataHandler(parser, add_text);
    const bool parsed =
        XML_Parse(parser, document.bytes, (int)document.length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    ls_buffer_release(&own.text);
    if (parsed && !own.failed) return own.texts;
    json_decref(own.texts);
    return NULL;
}
