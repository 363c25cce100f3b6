#include "formats/yaml.h"

#include <stdlib.h>
#include <string.h>

#include "formats/yaml_pasted.h"
#include "formats/yaml_text.h"

/* Where a member of a mapping or a list was written. Places are searched only to word an error,
 * so a plain array will do. */
struct yaml_place {
    const json_t *parent;
    const json_t *value;
    const char *key; /* The parent's copy; NULL in a list. */
    uint32_t line, column;
};

struct yaml_file {
    char *name;
    json_t *root;
    yaml_mark_t root_mark;
    json_t *merged; /* The values of `<<` keys, kept because places point into them. */
    json_t *warnings;
    struct yaml_place *places;
    size_t place_count, place_capacity;
    bool has_hash_sign;
};

enum dialect { DIALECT_PLAIN, DIALECT_ANSIBLE, DIALECT_FLEET };

struct yaml_reader {
    struct yaml_file *file;
    struct buf text;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* Name to [value, expanded bytes, height]; null until its node has ended. */
    size_t expanded_bytes;
    size_t depth;
    size_t deepest; /* Within the node being read. */
    enum dialect dialect;
    struct error *err;
};

static json_t *read_node(struct yaml_reader *reader);

static yaml_mark_t place_mark(const struct yaml_place *place)
{
    return (yaml_mark_t){.line = place->line, .column = place->column};
}

static void place_add(struct yaml_file *file, const json_t *parent, const char *key,
                      const json_t *value, yaml_mark_t mark)
{
    if (file->place_count == file->place_capacity) {
        file->place_capacity = 2 * file->place_capacity + 64;
        file->places = xreallocarray(file->places, file->place_capacity, sizeof(struct yaml_place));
    }
    file->places[file->place_count++] =
        (struct yaml_place){parent, value, key, (uint32_t)mark.line, (uint32_t)mark.column};
}

/* A key that came through `<<` is found where its value was written. */
static const struct yaml_place *place_of_key(const struct yaml_file *file, const json_t *mapping,
                                             const char *key)
{
    const json_t *value = json_object_get(mapping, key);
    const struct yaml_place *inherited = NULL;
    for (size_t i = 0; i < file->place_count; i++) {
        const struct yaml_place *place = &file->places[i];
        if (place->value != value || !text_equal(place->key, key))
            continue;
        if (place->parent == mapping)
            return place;
        if (!inherited)
            inherited = place;
    }
    return inherited;
}

static const struct yaml_place *place_of_item(const struct yaml_file *file, const json_t *list,
                                              size_t index)
{
    for (size_t i = 0; i < file->place_count; i++) {
        if (file->places[i].parent == list && index-- == 0)
            return &file->places[i];
    }
    return NULL;
}

PRINTF_LIKE(3, 4)
static int refuse(struct yaml_reader *reader, yaml_mark_t mark, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    error_invalid(reader->err, "%s", text);
    free(text);
    return yaml_text_blame(reader->file->name, mark, reader->err);
}

static int advance(struct yaml_reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return yaml_text_explain(reader->file->name, &reader->text, &reader->parser, reader->err);
    return 0;
}

/* Count a node against the limits. An alias is shared here, but whoever walks the value pays for
 * all of it each time. */
static int charge(struct yaml_reader *reader, size_t bytes, size_t height)
{
    reader->expanded_bytes += bytes;
    if (reader->deepest < reader->depth + height)
        reader->deepest = reader->depth + height;
    if (reader->deepest > YAML_DEPTH_MAX)
        return refuse(reader, reader->event.start_mark,
                      "nested deeper than the limit of %d levels; look for an unclosed bracket",
                      YAML_DEPTH_MAX);
    if (reader->expanded_bytes > YAML_EXPANDED_BYTES_MAX)
        return refuse(reader, reader->event.start_mark,
                      "with its aliases written out, the file exceeds the limit of %zu MiB; "
                      "repeat less, or split it",
                      YAML_EXPANDED_BYTES_MAX >> 20);
    return 0;
}

static bool is_plain(const yaml_event_t *event, const char *text)
{
    return event->type == YAML_SCALAR_EVENT && !event->data.scalar.tag &&
           event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           text_equal((const char *)event->data.scalar.value, text);
}

static bool is_unquoted(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static void warn_of_look_alikes(struct yaml_reader *reader, const char *text)
{
    struct yaml_file *file = reader->file;
    const char *doubt = yaml_pasted_warning(text, !is_unquoted(&reader->event));
    if (!doubt || json_array_size(file->warnings) == YAML_WARNINGS_MAX)
        return;
    struct error warning;
    error_invalid(&warning, "%s", doubt);
    yaml_text_blame(file->name, reader->event.start_mark, &warning);
    json_array_append_new(file->warnings, json_text(warning.text));
}

static json_t *read_scalar(struct yaml_reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length) {
        refuse(reader, event->start_mark, "text cannot hold a NUL character; remove it");
        return NULL;
    }
    if (charge(reader, YAML_NODE_BYTES + event->data.scalar.length, 0) < 0)
        return NULL;
    char *tidy = is_unquoted(event) ? yaml_pasted_tidy(text) : NULL;
    if (tidy)
        text = tidy;
    warn_of_look_alikes(reader, text);
    bool is_null = is_unquoted(event) && !event->data.scalar.tag &&
                   text_find((const char *const[]){"", "~", "null", NULL}, text) >= 0;
    json_t *value = is_null ? json_null() : json_text(text);
    free(tidy);
    return value;
}

static json_t *read_alias(struct yaml_reader *reader)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const json_t *anchor = json_object_get(reader->anchors, name);
    if (!anchor)
        refuse(reader, reader->event.start_mark,
               "no anchor &%s comes before this alias; define it above, or quote the value",
               reader->dialect == DIALECT_ANSIBLE ? "NAME" : name);
    else if (json_is_null(anchor))
        refuse(reader, reader->event.start_mark,
               "the alias *%s lies inside its own anchor and would never end; remove it", name);
    else if (charge(reader, (size_t)json_integer_value(json_array_get(anchor, 1)),
                    (size_t)json_integer_value(json_array_get(anchor, 2))) == 0)
        return json_incref(json_array_get(anchor, 0));
    return NULL;
}

static int read_items(struct yaml_reader *reader, json_t *list)
{
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        yaml_mark_t mark = reader->event.start_mark;
        json_t *item = read_node(reader);
        if (!item)
            break;
        json_array_append_new(list, item);
        place_add(reader->file, list, NULL, item, mark);
    }
    return -1;
}

static json_t *read_value(struct yaml_reader *reader, bool null_is_text)
{
    bool is_text = null_is_text && is_plain(&reader->event, "null");
    json_t *value = read_node(reader);
    return value && is_text ? json_string("null") : value;
}

static int read_member(struct yaml_reader *reader, json_t *mapping)
{
    yaml_mark_t mark = reader->event.start_mark;
    const char *fault = is_unquoted(&reader->event)
                            ? yaml_pasted_key_fault((const char *)reader->event.data.scalar.value)
                            : NULL;
    if (fault)
        return refuse(reader, mark, "%s", fault);
    bool is_expect = reader->dialect == DIALECT_FLEET && is_plain(&reader->event, "expect");
    json_t *key_node = read_value(reader, true); /* A label may well be called null. */
    json_t *value = NULL;
    if (!key_node)
        return -1;

    const char *key = json_string_value(key_node);
    if (!key)
        refuse(reader, mark, "a key must be text; put quotes around a value with brackets");
    else if (json_object_get(mapping, key))
        refuse(reader, mark, "the key \"%.253s\" is repeated, first on line %u; keep one of them",
               key, place_of_key(reader->file, mapping, key)->line + 1);
    else if (advance(reader) == 0)
        value = read_value(reader, is_expect);

    if (value) {
        json_object_set_new(mapping, key, value);
        place_add(reader->file, mapping, json_object_iter_key(json_object_iter_at(mapping, key)),
                  value, mark);
    }
    json_decref(key_node);
    return value ? 0 : -1;
}

/* Add what a `<<` key names to `inherited`. Of several mappings the first wins. */
static int read_merge(struct yaml_reader *reader, json_t *inherited)
{
    yaml_mark_t mark = reader->event.start_mark;
    json_t *value = advance(reader) == 0 ? read_node(reader) : NULL;
    if (!value)
        return -1;
    json_array_append_new(reader->file->merged, value);

    bool several = json_is_array(value);
    for (size_t i = 0; i < (several ? json_array_size(value) : 1); i++) {
        json_t *source = several ? json_array_get(value, i) : value;
        if (!json_is_null(source) && json_object_update_missing(inherited, source) < 0)
            return refuse(reader, mark, "`<<` takes a mapping or a list of them: `<<: *defaults`");
    }
    return 0;
}

static int read_members(struct yaml_reader *reader, json_t *mapping)
{
    json_t *inherited = NULL;
    size_t merge_line = 0;
    int rc;
    while ((rc = advance(reader)) == 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
        if (!is_plain(&reader->event, "<<")) {
            rc = read_member(reader, mapping);
        } else if (inherited) {
            rc = refuse(reader, reader->event.start_mark,
                        "the key \"<<\" is repeated, first on line %zu; write `<<: [*one, *two]`",
                        merge_line);
        } else {
            merge_line = reader->event.start_mark.line + 1;
            inherited = json_object();
            rc = read_merge(reader, inherited);
        }
        if (rc < 0)
            break;
    }
    /* Inherited keys are added last, so that the mapping's own key overrides one and is not taken
     * for a repeat. */
    if (inherited)
        json_object_update_missing(mapping, inherited);
    json_decref(inherited);
    return rc;
}

static json_t *read_collection(struct yaml_reader *reader)
{
    if (charge(reader, YAML_NODE_BYTES, 1) < 0)
        return NULL;
    bool is_list = reader->event.type == YAML_SEQUENCE_START_EVENT;
    json_t *node = is_list ? json_array() : json_object();
    reader->depth++;
    int rc = is_list ? read_items(reader, node) : read_members(reader, node);
    reader->depth--;
    if (rc < 0) {
        json_decref(node);
        return NULL;
    }
    return node;
}

static json_t *read_content(struct yaml_reader *reader)
{
    return reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader) : read_collection(reader);
}

static json_t *read_anchored(struct yaml_reader *reader, const char *anchor)
{
    char *name = xstrdup(anchor);
    size_t bytes_before = reader->expanded_bytes, deepest_before = reader->deepest;
    reader->deepest = reader->depth;
    json_put(reader->anchors, name, json_null());

    json_t *node = read_content(reader);
    if (node)
        json_put(reader->anchors, name,
                 json_pack("[OII]", node, (json_int_t)(reader->expanded_bytes - bytes_before),
                           (json_int_t)(reader->deepest - reader->depth)));
    if (reader->deepest < deepest_before)
        reader->deepest = deepest_before;
    free(name);
    return node;
}

/* Read the node that starts with the present event, up to its last. */
static json_t *read_node(struct yaml_reader *reader)
{
    static const char *const known_tags[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                             YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG,
                                             NULL};
    static const char *const ansible_tags[] = {"!vault", "!unsafe", NULL};
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *anchor, *tag;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else {
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }

    /* `select: !legacy` is a tag on an empty value. Ignoring it would select everything. */
    if (tag && text_find(known_tags, (const char *)tag) < 0 &&
        !(reader->dialect == DIALECT_ANSIBLE && text_find(ansible_tags, (const char *)tag) >= 0)) {
        refuse(reader, event->start_mark,
               "YAML reads %.253s as a tag; put quotes around a value that starts with !",
               reader->dialect == DIALECT_ANSIBLE ? "this" : (const char *)tag);
        return NULL;
    }
    return anchor ? read_anchored(reader, (const char *)anchor) : read_content(reader);
}

/* Empty documents, as a stray `---` makes them, do not count. */
static int read_documents(struct yaml_reader *reader)
{
    struct yaml_file *file = reader->file;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        yaml_mark_t start = reader->event.start_mark;
        if (advance(reader) < 0)
            break;
        if (is_plain(&reader->event, ""))
            continue;
        if (!json_is_null(file->root))
            return refuse(reader, start,
                          "a second document starts here; remove the `---`, or use two files");
        file->root_mark = reader->event.start_mark;
        file->root = read_node(reader);
        if (!file->root)
            break;
    }
    return -1;
}

static struct yaml_file *parse(const char *name, const char *bytes, size_t length,
                               enum dialect dialect, struct error *err)
{
    struct yaml_file *file = NEW(struct yaml_file);
    *file = (struct yaml_file){.name = xstrdup(name),
                               .root = json_null(),
                               .merged = json_array(),
                               .warnings = json_array()};
    struct yaml_reader reader = {
        .file = file, .anchors = json_object(), .dialect = dialect, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        abort(); /* Out of memory. */

    int rc = yaml_text_decode(name, bytes, length, &reader.text, err);
    if (rc == 0) {
        file->has_hash_sign = strchr(buf_text(&reader.text), '#') != NULL;
        yaml_text_join_surrogates(&reader.text);
        yaml_text_drop_idle_tabs(&reader.text);
        yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.text.data,
                                     reader.text.length);
        rc = read_documents(&reader);
    }
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    buf_fini(&reader.text);
    if (rc < 0) {
        yaml_file_free(file);
        return NULL;
    }
    return file;
}

struct yaml_file *yaml_file_parse(const char *name, const char *bytes, size_t length,
                                  struct error *err)
{
    return parse(name, bytes, length, DIALECT_PLAIN, err);
}

struct yaml_file *yaml_file_parse_ansible(const char *name, const char *bytes, size_t length,
                                          struct error *err)
{
    return parse(name, bytes, length, DIALECT_ANSIBLE, err);
}

static struct yaml_file *load(const char *path, enum dialect dialect, struct error *err)
{
    struct buf bytes = {0};
    const char *name = yaml_text_load(path, &bytes, err);
    struct yaml_file *file =
        name ? parse(name, buf_text(&bytes), bytes.length, dialect, err) : NULL;
    buf_fini(&bytes);
    return file;
}

struct yaml_file *yaml_file_load(const char *path, struct error *err)
{
    return load(path, DIALECT_PLAIN, err);
}

struct yaml_file *yaml_file_load_fleet(const char *path, struct error *err)
{
    return load(path, DIALECT_FLEET, err);
}

void yaml_file_free(struct yaml_file *file)
{
    if (!file)
        return;
    json_decref(file->root);
    json_decref(file->merged);
    json_decref(file->warnings);
    free(file->places);
    free(file->name);
    free(file);
}

json_t *yaml_file_root(const struct yaml_file *file)
{
    return file->root;
}

bool yaml_file_is_blank(const struct yaml_file *file)
{
    return json_object_size(file->root) == 0 && !file->has_hash_sign;
}

json_t *yaml_file_warnings(const struct yaml_file *file)
{
    return file->warnings;
}

/* Unescape the token after the slash at `pointer`, and return what follows it. */
static const char *pointer_next(const char *pointer, struct buf *token)
{
    buf_truncate(token, 0);
    for (pointer++; *pointer && *pointer != '/'; pointer++) {
        if (pointer[0] == '~' && pointer[1])
            buf_add_char(token, *++pointer == '0' ? '~' : '/');
        else
            buf_add_char(token, *pointer);
    }
    return pointer;
}

/* Returns whether the pointer leads to a node. *mark is its place, or that of the nearest around.
 */
static bool follow(const struct yaml_file *file, const char *pointer, yaml_mark_t *mark)
{
    const json_t *node = file->root;
    struct buf token = {0};
    *mark = file->root_mark;
    while (node && *pointer == '/') {
        pointer = pointer_next(pointer, &token);
        const struct yaml_place *place =
            json_is_array(node) ? place_of_item(file, node, strtoul(buf_text(&token), NULL, 10))
                                : place_of_key(file, node, buf_text(&token));
        node = place ? place->value : NULL;
        if (place)
            *mark = place_mark(place);
    }
    buf_fini(&token);
    return node != NULL;
}

bool yaml_file_has(const struct yaml_file *file, const char *pointer)
{
    yaml_mark_t mark;
    return follow(file, pointer, &mark);
}

char *yaml_file_place(const struct yaml_file *file, const char *pointer)
{
    yaml_mark_t mark;
    follow(file, pointer, &mark);
    return xasprintf("%s:%zu:%zu", file->name, mark.line + 1, mark.column + 1);
}

int yaml_file_blame(const struct yaml_file *file, struct error *err)
{
    yaml_mark_t mark;
    follow(file, err->pointer, &mark);
    return yaml_text_blame(file->name, mark, err);
}
