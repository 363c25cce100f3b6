#include "formats/yaml.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "formats/yaml_pasted.h"

static int append(void *out, unsigned char *data, size_t length)
{
    buf_add(out, data, length);
    return 1;
}

/* jansson holds only valid UTF-8 and the events come in order, so only memory can run out. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int initialized)
{
    int emitted = initialized && yaml_emitter_emit(emitter, event);
    assert(emitted);
}

/* Whether any YAML reader might take the bare word for a number, a date, a flag or nothing. */
static bool looks_typed(const char *text)
{
    static const char *const words[] = {"",    "~", "null", "true", "false", "yes",  "no",  "on",
                                        "off", "y", "n",    "<<",   "=",     ".inf", ".nan"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return strpbrk(text, "0123456789") && !text[strspn(text, "0123456789+-._:eEoxTZ")];
}

/* Whether our own reader would tidy the bare text, refuse it as a key, or warn of it. */
static bool looks_pasted(const char *text)
{
    char *tidy = yaml_pasted_tidy(text);
    bool pasted = tidy || yaml_pasted_key_fault(text) || yaml_pasted_warning(text, false);
    free(tidy);
    return pasted;
}

static yaml_scalar_style_t text_style(const char *text)
{
    /* YAML also breaks lines at U+0085, U+2028 and U+2029, which only escapes preserve. */
    if (looks_typed(text) || strstr(text, "\xC2\x85") || strstr(text, "\xE2\x80\xA8") ||
        strstr(text, "\xE2\x80\xA9"))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (strchr(text, '\n'))
        return YAML_LITERAL_SCALAR_STYLE;
    return looks_pasted(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
}

static void write_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                      style));
}

static void write_node(yaml_emitter_t *emitter, json_t *node);

static void write_mapping(yaml_emitter_t *emitter, json_t *mapping)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
    const char *key;
    json_t *value;
    json_object_foreach(mapping, key, value) {
        write_scalar(emitter, key, text_style(key));
        write_node(emitter, value);
    }
    emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
}

/* A list of words, such as a command, goes on one line. */
static void write_list(yaml_emitter_t *emitter, json_t *list)
{
    yaml_sequence_style_t style = YAML_FLOW_SEQUENCE_STYLE;
    size_t i;
    json_t *item;
    json_array_foreach(list, i, item) {
        if (!json_is_string(item) || strchr(json_string_value(item), '\n'))
            style = YAML_BLOCK_SEQUENCE_STYLE;
    }
    yaml_event_t event;
    emit(emitter, &event, yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, style));
    json_array_foreach(list, i, item)
        write_node(emitter, item);
    emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
}

static void write_node(yaml_emitter_t *emitter, json_t *node)
{
    if (json_is_object(node)) {
        write_mapping(emitter, node);
    } else if (json_is_array(node)) {
        write_list(emitter, node);
    } else if (json_is_string(node)) {
        write_scalar(emitter, json_string_value(node), text_style(json_string_value(node)));
    } else {
        struct buf text = {0};
        json_write(&text, node);
        write_scalar(emitter, buf_text(&text), YAML_PLAIN_SCALAR_STYLE);
        buf_fini(&text);
    }
}

void yaml_write(struct buf *out, json_t *value)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        abort(); /* Out of memory. */
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);

    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    write_node(&emitter, value);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, 1));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
}
