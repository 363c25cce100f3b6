#include "cli/commands/export.h"

#include <stdio.h>

#include "cli/output/terminal.h"
#include "formats/yaml.h"

static void add_entry(void *section, json_t *item)
{
    json_put(section, json_get_text_or(item, "name", ""),
             json_incref(json_object_get(item, "spec")));
}

static int read_section(struct call *call, const char *name, json_t *document)
{
    json_t *section = json_object();
    json_put(document, name, section);
    struct buf route = {0};
    buf_add_text(&route, "/export");
    route_add_query(&route, "section", name);
    int rc = client_each(call->client, buf_text(&route), add_entry, section, call->err);
    buf_fini(&route);
    return rc;
}

/* A section that older versions lack is left out if it is empty, so that the export suits them.
 * They refuse the section's name, and have nothing in it either. */
static int read_newer_section(struct call *call, const char *name, json_t *document)
{
    if (read_section(call, name, document) < 0 && call->err->kind != ERROR_INVALID)
        return -1;
    if (json_object_size(json_object_get(document, name)) == 0)
        json_object_del(document, name);
    return 0;
}

static int run_export(struct call *call)
{
    static const char *const sections[] = {"groups", "subclouds", "checks"};
    json_t *document = json_object();
    int rc = read_newer_section(call, "vars", document);
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(sections); i++)
        rc = read_section(call, sections[i], document);
    if (rc == 0)
        rc = read_newer_section(call, "policies", document);

    if (rc == 0 && call->json) {
        print_json(document);
    } else if (rc == 0) {
        struct buf text = {0};
        yaml_write(&text, document);
        fputs(buf_text(&text), stdout);
        buf_fini(&text);
    }
    json_decref(document);
    return rc;
}

const struct command export_commands[] = {
    {"export", NULL, "Print all that is declared, as one fleet file", "muster export > fleet.yaml",
     NULL, run_export},
    {0},
};
