#include "cli/fleet/fleet_document.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "cli/client/relative_path.h"
#include "cli/fleet/name_match.h"
#include "cli/fleet/source_tree.h"
#include "formats/yaml_text.h"
#include "sys/file.h"

#define PEM_START "-----BEGIN "
#define SECTIONS_ARE \
    "a fleet file is a mapping with the sections vars, groups, subclouds, checks and policies"

/* In UTF-32 a template takes up to four times its size, and a mark. */
#define TEMPLATE_SAVED_BYTES_MAX (4 * (FLEET_TEMPLATE_BYTES_MAX + 1))

struct document_builder {
    struct fleet_document *document;
    const struct fleet_files *files;
    const char *path; /* Of the file that is being added. */
    json_t *pems;     /* By name as written there: thousands of subclouds may share one. */
    size_t template_bytes;
    struct error *err;
};

/* How the paths that a check's key names are read into the check. */
struct match_reader {
    const char *filled_key;
    const char *noun;
    /* `name` is the key's value after expansion. A path of the wrong type is passed over. */
    int (*add)(struct document_builder *builder, json_t *check, const char *path, const char *name);
};

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Backups are taken too: to leave them out would change the hash of a stored spec. */
/* A file that is too large for a template is not taken for one. */
static void warn_if_template(struct document_builder *builder, const char *path)
{
    struct error ignored;
    struct buf text = {0};
    if (json_array_size(builder->document->warnings) < YAML_WARNINGS_MAX &&
        file_read(path, FLEET_TEMPLATE_BYTES_MAX, &text, &ignored) == 0 &&
        (strstr(buf_text(&text), "${vars.") || strstr(buf_text(&text), "${secrets.")))
        json_array_append_new(
            builder->document->warnings,
            json_sprintf("warning: %s is a `source`, so its variables stay as they "
                         "are; to have them expand, name it in `template`",
                         path));
    buf_fini(&text);
}

static int add_source(struct document_builder *builder, json_t *check, const char *path,
                      const char *name)
{
    if (!is_regular_file(path))
        return 0;
    if (!text_is_utf8(path, strlen(path)))
        return error_invalid(builder->err, "a folder's name in %s is not UTF-8; rename it", path);
    struct digest digest;
    if (file_digest(path, &digest, builder->err) < 0)
        return -1;
    warn_if_template(builder, path);
    json_put_text(json_object_get(check, "sources"), name, digest.hex);
    json_put_text(builder->document->sources, path, digest.hex);
    return 0;
}

static int add_tree(struct document_builder *builder, json_t *check, const char *path,
                    const char *name)
{
    return source_tree_add(check, path, name, builder->document->sources, builder->err);
}

static int refuse_long_template(const char *path, struct error *err)
{
    return error_invalid(err, "%s is larger than a template's limit of %zu MiB", path,
                         FLEET_TEMPLATE_BYTES_MAX >> 20);
}

static int read_template(const char *path, struct buf *text, struct error *err)
{
    struct buf bytes = {0};
    int rc = file_read(path, TEMPLATE_SAVED_BYTES_MAX, &bytes, err);
    if (rc == 0)
        rc = yaml_text_decode_plain(path, buf_text(&bytes), bytes.length, text, err);
    else if (err->kind == ERROR_INVALID)
        refuse_long_template(path, err);
    if (rc == 0 && text->length > FLEET_TEMPLATE_BYTES_MAX)
        rc = refuse_long_template(path, err);
    if (rc < 0 && err->kind == ERROR_INVALID)
        error_invalid(err, "%s; to copy a file as it is, use `source`", err->text);
    buf_fini(&bytes);
    return rc;
}

static int add_template(struct document_builder *builder, json_t *check, const char *path,
                        const char *name)
{
    if (!is_regular_file(path) || (name_has_variable(json_get_text(check, "template")) &&
                                   file_name_is_backup(basename(path))))
        return 0;
    struct buf text = {0};
    int rc = read_template(path, &text, builder->err);
    builder->template_bytes += text.length;
    if (rc == 0 && builder->template_bytes > FLEET_TEMPLATES_BYTES_MAX)
        rc = error_invalid(builder->err,
                           "with %s, the templates exceed the limit of %zu MiB in all; let hosts "
                           "share one, with variables in it",
                           path, FLEET_TEMPLATES_BYTES_MAX >> 20);
    if (rc == 0)
        json_put_text(json_object_get(check, "templates"), name, buf_text(&text));
    buf_fini(&text);
    return rc;
}

static int add_matches(struct document_builder *builder, json_t *check, const char *written,
                       const struct match_reader *reader)
{
    struct name_matches matches;
    name_matches_find(&matches, builder->path, written);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < matches.found.gl_pathc; i++) {
        const char *path = matches.found.gl_pathv[i], *name = path + matches.folder_length;
        if (text_is_utf8(name, strlen(name)))
            rc = reader->add(builder, check, path, name);
    }
    if (rc == 0 && json_object_size(json_object_get(check, reader->filled_key)) == 0)
        rc = error_invalid(builder->err,
                           "no %s matches %s; the path starts at the fleet file's folder",
                           reader->noun, matches.path);
    name_matches_fini(&matches);
    return rc;
}

static int add_sources(struct document_builder *builder, json_t *check, const char *source)
{
    static const struct match_reader files = {"sources", "file", add_source};
    static const struct match_reader folders = {"tree", "folder", add_tree};
    bool is_tree = text_equal(json_get_text(check, "kind"), "directory");
    json_put(check, "sources", json_object());
    return add_matches(builder, check, source, is_tree ? &folders : &files);
}

static int add_templates(struct document_builder *builder, json_t *check, const char *template)
{
    static const struct match_reader files = {"templates", "file", add_template};
    json_put(check, "templates", json_object());
    return add_matches(builder, check, template, &files);
}

static int read_pem(struct document_builder *builder, const char *name)
{
    char *path = path_beside(builder->path, name);
    struct buf bytes = {0};
    int rc = file_read(path, FLEET_PEM_BYTES_MAX, &bytes, builder->err);
    const char *pem = strstr(buf_text(&bytes), PEM_START);
    if (rc == 0 && !pem)
        rc = error_invalid(builder->err,
                           "%s is not PEM; convert it with `openssl x509 -inform der`", path);
    else if (rc == 0 && strstr(pem, "PRIVATE KEY-----"))
        rc = error_invalid(builder->err, "%s holds a private key; give only certificates", path);
    else if (rc == 0)
        json_put_text(builder->pems, name, pem);
    buf_fini(&bytes);
    free(path);
    return rc;
}

static int inline_pem(struct document_builder *builder, json_t *entry, const char *key)
{
    const char *name = json_get_text(entry, key);
    bool is_own_ca = text_equal(key, "ca") && text_equal(name, "muster");
    if (!name || !*name || is_own_ca || strstr(name, PEM_START))
        return 0;
    if (!json_object_get(builder->pems, name) && read_pem(builder, name) < 0)
        return -1;
    return json_object_set(entry, key, json_object_get(builder->pems, name));
}

static int blame_key(struct error *err, const char *key)
{
    error_prefix(err, "%s", key);
    return error_within(err, key);
}

static int complete_entry(struct document_builder *builder, json_t *entry, bool is_check)
{
    const char *source = json_get_text(entry, "source");
    const char *template = json_get_text(entry, "template");
    if (inline_pem(builder, entry, "ca") < 0)
        return blame_key(builder->err, "ca");
    if (is_check && inline_pem(builder, entry, "root") < 0)
        return blame_key(builder->err, "root");
    if (is_check && source && *source && !json_object_get(entry, "sources") &&
        add_sources(builder, entry, source) < 0)
        return blame_key(builder->err, "source");
    if (is_check && template && *template && !json_object_get(entry, "templates") &&
        add_templates(builder, entry, template) < 0)
        return blame_key(builder->err, "template");
    return 0;
}

/* The pointer is left at the entry, as for any mistake in it. */
static int refuse_repeat(struct document_builder *builder, const struct fleet_section *section,
                         const char *name)
{
    struct error entry = {0};
    error_within(&entry, name);
    error_within(&entry, section->name);
    const struct yaml_file *first = fleet_files_find(builder->files, entry.pointer);
    char *place = first ? yaml_file_place(first, entry.pointer) : xstrdup("an earlier file");
    error_invalid(builder->err, "the %s %.253s is declared twice, first in %s; keep one of them",
                  section->noun, name, place);
    free(place);
    return -1;
}

/* An entry of the wrong shape is passed on, for the controller to refuse. */
static int add_entry(struct document_builder *builder, const struct fleet_section *section,
                     const char *name, json_t *written)
{
    json_t *entries = json_object_get(builder->document->json, section->name);
    if (json_object_get(entries, name))
        return refuse_repeat(builder, section, name);
    json_t *entry = json_copy(written);
    json_put(entries, name, entry);
    bool is_check = text_equal(section->name, "checks");
    if (is_check || text_equal(section->name, "subclouds"))
        return complete_entry(builder, entry, is_check);
    return 0;
}

static int add_section(struct document_builder *builder, const char *key, json_t *written)
{
    json_t *document = builder->document->json, *entry;
    const struct fleet_section *section = fleet_section_named(key);
    /* The controller knows which keys there are, and the nearest to a mistyped one. */
    if (!section && !json_object_get(document, key))
        return json_object_set(document, key, written);
    if (!section)
        return error_invalid(builder->err, "unknown key \"%.253s\"; " SECTIONS_ARE, key);
    if (!json_is_object(written) && !json_is_null(written))
        return error_invalid(builder->err, "%s must be a mapping from names to %s", key,
                             text_equal(key, "vars") ? "values" : "settings");

    if (!json_object_get(document, key))
        json_put(document, key, json_object());
    const char *name;
    json_object_foreach(written, name, entry) {
        if (add_entry(builder, section, name, entry) < 0)
            return error_within(builder->err, name);
    }
    return 0;
}

static int add_file(struct document_builder *builder, const struct fleet_input *input)
{
    json_t *root = yaml_file_root(input->file), *value;
    /* Most likely the wrong file, or a generator that failed ahead of a pipe. */
    if (!fleet_file_declares(input->file))
        return error_invalid(builder->err, "nothing to apply; " SECTIONS_ARE);

    builder->path = input->path;
    json_object_clear(builder->pems);
    const char *key;
    json_object_foreach(root, key, value) {
        if (!fleet_key_holds_anchors(key) && add_section(builder, key, value) < 0)
            return error_within(builder->err, key);
    }
    return 0;
}

int fleet_document_build(struct fleet_document *document, const struct fleet_files *files,
                         struct error *err)
{
    *document = (struct fleet_document){
        .json = json_object(), .sources = json_object(), .warnings = json_array()};
    struct document_builder builder = {
        .document = document, .files = files, .pems = json_object(), .err = err};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < files->count; i++) {
        if (add_file(&builder, &files->inputs[i]) < 0)
            rc = yaml_file_blame(files->inputs[i].file, err);
    }
    json_decref(builder.pems);
    return rc;
}

void fleet_document_fini(struct fleet_document *document)
{
    json_decref(document->json);
    json_decref(document->sources);
    json_decref(document->warnings);
    *document = (struct fleet_document){0};
}

int fleet_document_inline_ca(json_t *entry, struct error *err)
{
    struct document_builder builder = {.path = "-", .pems = json_object(), .err = err};
    int rc = inline_pem(&builder, entry, "ca");
    json_decref(builder.pems);
    return rc;
}
