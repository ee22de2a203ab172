/* Reads the small XML documents in which storage services answer. */
#ifndef LS_REMOTE_HTTP_XML_TEXTS_H
#define LS_REMOTE_HTTP_XML_TEXTS_H

#include "base/json.h"
#include "base/text/text.h"

/* An object that has, under each element's name, a list of the texts of such elements. NULL if the
 * document is not XML, or when out of memory. */
json_t *ls_xml_texts(ls_text document);

/* NULL if there is no such element. */
static inline const char *ls_xml_first(const json_t *texts, const char *name)
{
    return json_string_value(json_array_get(json_object_get(texts, name), 0));
}

#endif
