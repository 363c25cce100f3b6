#include "cli/commands/fleet_document.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "cli/client/relative_path.h"
#include "sys/file.h"

#define PEM_START "-----BEGIN "

struct document_builder {
    struct fleet_document *document;
    const char *path;
    json_t *pems; /* By name as written: thousands of subclouds may share one. */
    struct error *err;
};

static void pattern_add_literal(struct buf *pattern, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", text[i]))
            buf_add_char(pattern, '\\');
        buf_add_char(pattern, text[i]);
    }
}

/* Each ${variable} becomes a star. Whether it is a known one is for the controller to say. */
static void pattern_add_source(struct buf *pattern, const char *source)
{
    for (const char *c = source; *c; c++) {
        const char *end = text_starts_with(c, "${") ? strchr(c, '}') : NULL;
        if (text_starts_with(c, "$${")) {
            buf_add_text(pattern, "${");
            c += 2;
        } else if (end) {
            buf_add_char(pattern, '*');
            c = end;
        } else {
            pattern_add_literal(pattern, c, 1);
        }
    }
}

static int add_match(struct document_builder *builder, json_t *sources, const char *path,
                     const char *name)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !text_is_utf8(name, strlen(name)))
        return 0;
    struct digest digest;
    if (file_digest(path, &digest, builder->err) < 0)
        return -1;
    json_put_text(sources, name, digest.hex);
    json_put_text(builder->document->sources, path, digest.hex);
    return 0;
}

static int add_sources(struct document_builder *builder, json_t *check, const char *source)
{
    char *path = path_beside(builder->path, source);
    size_t folder_length = strlen(path) - strlen(source);
    struct buf pattern = {0};
    pattern_add_literal(&pattern, path, folder_length);
    pattern_add_source(&pattern, source);

    json_t *sources = json_object();
    json_put(check, "sources", sources);
    glob_t matches = {0};
    glob(buf_text(&pattern), 0, NULL, &matches);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < matches.gl_pathc; i++)
        rc = add_match(builder, sources, matches.gl_pathv[i], matches.gl_pathv[i] + folder_length);
    if (rc == 0 && json_object_size(sources) == 0)
        rc = error_invalid(builder->err,
                           "no file matches %s; the path starts at the fleet file's folder", path);
    globfree(&matches);
    buf_fini(&pattern);
    free(path);
    return rc;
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
    if (inline_pem(builder, entry, "ca") < 0)
        return blame_key(builder->err, "ca");
    if (is_check && inline_pem(builder, entry, "root") < 0)
        return blame_key(builder->err, "root");
    if (is_check && source && *source && !json_object_get(entry, "sources") &&
        add_sources(builder, entry, source) < 0)
        return blame_key(builder->err, "source");
    return 0;
}

/* What has the wrong shape is passed on, for the controller to refuse. */
static int complete_section(struct document_builder *builder, const char *name)
{
    json_t *written = json_object_get(builder->document->json, name), *entry;
    if (!json_is_object(written))
        return 0;
    json_t *section = json_object();
    json_put(builder->document->json, name, section);

    const char *key;
    json_object_foreach(written, key, entry) {
        json_t *copy = json_copy(entry);
        json_put(section, key, copy);
        if (complete_entry(builder, copy, text_equal(name, "checks")) < 0) {
            error_within(builder->err, key);
            return error_within(builder->err, name);
        }
    }
    return 0;
}

int fleet_document_build(struct fleet_document *document, json_t *root, const char *path,
                         struct error *err)
{
    *document = (struct fleet_document){.json = json_object(), .sources = json_object()};
    const char *key;
    json_t *value;
    json_object_foreach(root, key, value) {
        if (!text_starts_with(key, "x-") && key[0] != '.')
            json_object_set(document->json, key, value);
    }
    /* Most likely the wrong file, or a generator that failed ahead of a pipe. */
    if (json_object_size(document->json) == 0)
        return error_invalid(err, "nothing to apply; a fleet file is a mapping with the sections "
                                  "groups, subclouds, checks and policies");

    struct document_builder builder = {document, path, json_object(), err};
    int rc = complete_section(&builder, "subclouds");
    if (rc == 0)
        rc = complete_section(&builder, "checks");
    json_decref(builder.pems);
    return rc;
}

void fleet_document_fini(struct fleet_document *document)
{
    json_decref(document->json);
    json_decref(document->sources);
    *document = (struct fleet_document){0};
}

int fleet_document_inline_ca(json_t *entry, struct error *err)
{
    struct document_builder builder = {.path = "-", .pems = json_object(), .err = err};
    int rc = inline_pem(&builder, entry, "ca");
    json_decref(builder.pems);
    return rc;
}
