#include "cli/subcloud_import.h"

#include <string.h>

#include "cli/fleet_document.h"
#include "cli/report.h"
#include "cli/resource.h"
#include "cli/terminal.h"
#include "formats/yaml_text.h"

#define LOCATION_BYTES_MAX 253 /* A label's. */

static json_t *load(const char *path, struct error *err)
{
    struct buf bytes = {0}, text = {0};
    json_t *document = NULL;
    const char *name = yaml_text_load(path, &bytes, err);
    if (name && yaml_text_decode(name, buf_text(&bytes), bytes.length, &text, err) == 0) {
        document = json_parse(text.data, text.length, err);
        if (!document)
            error_prefix(err, "%s", path);
    }
    buf_fini(&bytes);
    buf_fini(&text);
    return document;
}

/* The API writes its keys with dashes, and the CLI with underscores. NULL if it is empty. */
static const char *text_of(json_t *row, const char *api_key, const char *cli_key)
{
    const char *text = json_get_text_or(row, api_key, json_get_text(row, cli_key));
    return text && *text ? text : NULL;
}

static void put_location(json_t *spec, const char *location)
{
    char clean[LOCATION_BYTES_MAX + 1];
    text_clean(clean, sizeof(clean), location, strlen(location));
    size_t length = strlen(clean);
    const char *trimmed = text_trim(clean, &length);
    json_put(spec, "labels", json_pack("{ss%}", "location", trimmed, length));
}

static int declare(json_t *subclouds, json_t *row, json_t *shared, struct error *err)
{
    const char *name = json_get_text(row, "name");
    const char *address = text_of(row, "management-start-ip", "management_start_ip");
    const char *location = text_of(row, "location", "location");
    if (!name)
        return error_invalid(err, "a subcloud in the list has no \"name\"");
    if (!address)
        return error_invalid(err,
                             "the list gives %.100s no management start IP; make it with "
                             "`dcmanager subcloud list --detail -f json`, or take the API's",
                             name);
    if (json_object_get(subclouds, name))
        return error_invalid(err, "%.100s is in the list twice", name);
    json_t *spec =
        json_pack("{ss ss ss ss* ss*}", "access", "starlingx", "management", "observed", "address",
                  address, "region", text_of(row, "region-name", "region_name"), "description",
                  text_of(row, "description", "description"));
    json_object_update(spec, shared);
    if (location)
        put_location(spec, location);
    json_put(subclouds, name, spec);
    return 0;
}

static int declare_all(const struct call *call, json_t *document, json_t *subclouds)
{
    json_t *rows = json_is_array(document) ? document : json_object_get(document, "subclouds");
    if (!json_is_array(rows))
        return error_invalid(call->err, "expected dcmanager's list of subclouds: an array, or an "
                                        "object with the array \"subclouds\"");
    json_t *shared = call_own_flags(call);
    json_object_del(shared, "dry-run");
    int rc = fleet_document_inline_ca(shared, call->err);
    for (size_t i = 0; rc == 0 && i < json_array_size(rows); i++)
        rc = declare(subclouds, json_array_get(rows, i), shared, call->err);
    json_decref(shared);
    return rc;
}

/* Importing again must not turn a managed subcloud back, nor drop its labels. */
static void leave_out(void *subclouds, json_t *known)
{
    json_object_del(subclouds, json_get_text_or(known, "name", ""));
}

static int send_new(struct call *call, json_t *subclouds)
{
    size_t listed = json_object_size(subclouds);
    if (client_each(call->client, "/subclouds", leave_out, subclouds, call->err) < 0)
        return -1;
    if (listed > json_object_size(subclouds))
        print_note("Left as they are, since Muster has them already: %s.",
                   count_of(listed - json_object_size(subclouds), "subcloud").text);
    if (json_object_size(subclouds) > 0 && !json_object_get(call->flags, "credentials"))
        print_note("With no --credentials, they stay offline until each is given some.");
    return resource_request(
        call, "POST", json_get_flag(call->flags, "dry-run") ? "/apply?dry_run=true" : "/apply",
        json_pack("{sO}", "subclouds", subclouds), report_print);
}

int subcloud_import_run(struct call *call)
{
    json_t *document = load(call_argument(call, 0), call->err), *subclouds = json_object();
    int rc = document ? declare_all(call, document, subclouds) : -1;
    if (rc == 0)
        rc = send_new(call, subclouds);
    json_decref(document);
    json_decref(subclouds);
    return rc;
}

const struct flag subcloud_import_flags[] = {
    {"credentials", "SECRET", .help = "the secret with their Keystone user and password"},
    {"ca", "FILE", .help = "the PEM root that their certificates chain to"},
    {"port", "PORT", .help = "their Keystone's, if not 5001"},
    {"group", "NAME", .help = "their group"},
    {"dry-run", .help = "only show the changes", .type = FLAG_SWITCH},
    {0},
};
