#include "patchfile/metadata.h"

#include <expat.h>
#include <string.h>

#include "patchfile/members.h"

/* The metadata becomes an item of the catalogue, which stays in memory. A longer text is cut short,
 * and metadata beyond another of these bounds is refused. */
#define DEPTH_MAX 16
#define TEXT_BYTES_MAX 8192
#define REQUIREMENTS_MAX 256
#define PACKAGES_MAX 4096

static const char *const text_fields[] = {
    "id",       "sw_version",           "status", "summary", "description",
    "warnings", "install_instructions", NULL};

/* Only USM's patches have these lists. Even an empty one is kept, since it tells them apart. */
static const struct {
    const char *key, *entry_path;
} package_lists[] = {{"packages", "packages/deb"}, {"metapackages", "metapackages/pkg"}};

struct metadata_reader {
    XML_Parser parser;
    json_t *item;
    struct buf path; /* Below the root, whose name does not matter: "/requires/req_patch_id". */
    struct buf text;
    size_t depth;
    struct phrase refusal; /* Empty if there is none. */
};

static void refuse(struct metadata_reader *reader, const char *why)
{
    snprintf(reader->refusal.text, sizeof(reader->refusal.text), "%s", why);
    XML_StopParser(reader->parser, XML_FALSE);
}

static void enforce_limit(struct metadata_reader *reader, size_t count, size_t limit,
                          const char *noun)
{
    if (count <= limit)
        return;
    char *why = xasprintf("it has more than %s", count_of(limit, noun).text);
    refuse(reader, why);
    free(why);
}

/* Entities are declared in a DOCTYPE, so refusing that refuses them all. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context, "a DOCTYPE, and with it any XML entity, is not allowed");
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct metadata_reader *reader = context;
    if (reader->depth++ > 0)
        buf_printf(&reader->path, "/%s", name);
    enforce_limit(reader, reader->depth, DEPTH_MAX, "level");
    buf_truncate(&reader->text, 0);
}

static void on_text(void *context, const char *text, int length)
{
    struct metadata_reader *reader = context;
    buf_add(&reader->text, text, (size_t)length);
}

static void take_packages(struct metadata_reader *reader, const char *path, const char *text)
{
    for (size_t i = 0; i < ARRAY_LEN(package_lists); i++) {
        const char *key = package_lists[i].key;
        bool is_entry = strcmp(path, package_lists[i].entry_path) == 0;
        if (!is_entry && strcmp(path, key) != 0)
            continue;
        if (!json_object_get(reader->item, key))
            json_put(reader->item, key, json_array());
        json_t *names = json_object_get(reader->item, key);
        if (is_entry && *text)
            json_array_append_new(names, json_text(text));
        enforce_limit(reader, json_array_size(names), PACKAGES_MAX, "package");
    }
}

static void take_element(struct metadata_reader *reader, const char *path, const char *text)
{
    json_t *item = reader->item, *requires = json_object_get(item, "requires");
    if (text_find(text_fields, path) >= 0 && *text)
        json_put_text(item, path, text);
    else if (strcmp(path, "reboot_required") == 0)
        json_put_flag(item, path, strcmp(text, "N") != 0);
    else if (strcmp(path, "unremovable") == 0)
        json_put_flag(item, path, strcmp(text, "Y") == 0);
    else if (strcmp(path, "contents/ostree") == 0 || strcmp(path, "contents/muster") == 0)
        json_put_text(item, "payload", strchr(path, '/') + 1);
    else if (strcmp(path, "requires/req_patch_id") == 0 && *text)
        json_array_append_new(requires, json_text(text));
    else
        take_packages(reader, path, text);
    enforce_limit(reader, json_array_size(requires), REQUIREMENTS_MAX, "requirement");
}

static void on_end(void *context, const char *name)
{
    struct metadata_reader *reader = context;
    if (--reader->depth == 0)
        return;
    size_t length = reader->text.length;
    const char *start = text_trim(buf_text(&reader->text), &length);
    char text[TEXT_BYTES_MAX + 1];
    text_clean_lines(text, sizeof(text), start, length);
    length = strlen(text);
    start = text_trim(text, &length); /* A dropped character may have hidden white space. */
    text[(size_t)(start - text) + length] = '\0';
    take_element(reader, reader->path.data + 1, start);
    buf_truncate(&reader->path, reader->path.length - strlen(name) - 1);
    buf_truncate(&reader->text, 0);
}

static int check_ids(json_t *item, struct error *err)
{
    json_t *requires = json_object_get(item, "requires");
    if (!json_get_text(item, "id"))
        return error_invalid(err, "it has no <id>");
    for (size_t i = 0; i < json_array_size(requires); i++) {
        if (name_check("required patch", json_string_value(json_array_get(requires, i)), err) < 0)
            return -1;
    }
    return name_check("patch", json_get_text(item, "id"), err);
}

json_t *metadata_parse(const char *xml, size_t length, struct error *err)
{
    struct metadata_reader reader = {.parser = XML_ParserCreate(NULL),
                                     .item = json_pack("{ss s[] sb sb}", "sw_version", "unknown",
                                                       "requires", "reboot_required", true,
                                                       "unremovable", false)};
    XML_SetUserData(reader.parser, &reader);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);

    int rc = 0;
    if (XML_Parse(reader.parser, xml, (int)length, XML_TRUE) != XML_STATUS_OK)
        rc = error_invalid(err, "line %lu: %s", XML_GetCurrentLineNumber(reader.parser),
                           reader.refusal.text[0]
                               ? reader.refusal.text
                               : XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    buf_fini(&reader.path);
    buf_fini(&reader.text);
    if (rc == 0 && check_ids(reader.item, err) == 0)
        return reader.item;
    error_prefix(err, METADATA_FILE);
    json_decref(reader.item);
    return NULL;
}

static void write_element(struct buf *out, const char *indent, const char *name, const char *raw)
{
    char text[TEXT_BYTES_MAX + 1];
    text_clean_lines(text, sizeof(text), raw, strlen(raw));
    buf_printf(out, "%s<%s>", indent, name);
    for (const char *c = text; *c; c++) {
        if (strchr("<>&", *c))
            buf_add_text(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
        else
            buf_add_char(out, *c);
    }
    buf_printf(out, "</%s>\n", name);
}

void metadata_write(struct buf *out, json_t *item)
{
    buf_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<patch>\n");
    for (const char *const *field = text_fields; *field; field++) {
        if (json_get_text(item, *field))
            write_element(out, "  ", *field, json_get_text(item, *field));
    }
    write_element(out, "  ", "reboot_required", json_get_flag(item, "reboot_required") ? "Y" : "N");
    write_element(out, "  ", "unremovable", json_get_flag(item, "unremovable") ? "Y" : "N");
    buf_add_text(out, "  <requires>\n");
    json_t *requires = json_object_get(item, "requires");
    for (size_t i = 0; i < json_array_size(requires); i++)
        write_element(out, "    ", "req_patch_id", json_string_value(json_array_get(requires, i)));
    buf_add_text(out, "  </requires>\n  <contents><muster/></contents>\n</patch>\n");
}
