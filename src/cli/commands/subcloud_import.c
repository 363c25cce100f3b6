#include "cli/commands/subcloud_import.h"

#include <string.h>

#include "cli/fleet/fleet_document.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/report_view.h"
#include "formats/yaml_text.h"

/* A location becomes the value of a label, which can be no longer. */
#define LOCATION_BYTES_MAX 253

/* The rows of a list from the CLI or the API, or the one that `subcloud show` prints. */
static int add_rows(json_t *rows, json_t *document, struct error *err)
{
    json_t *list = json_is_array(document) ? document : json_object_get(document, "subclouds");
    if (json_is_array(list))
        return json_array_extend(rows, list);
    return json_get_text(document, "name")
               ? json_array_append(rows, document)
               : error_invalid(err, "expected dcmanager's list of subclouds, or what "
                                    "`dcmanager subcloud show -f json` prints");
}

/* The text may be the output of several commands, one after another. */
static int read_rows(json_t *rows, const struct buf *text, struct error *err)
{
    size_t at = 0, count = 0;
    do {
        const char *rest = buf_text(text) + at;
        json_error_t end;
        json_t *document = json_loadb(rest, text->length - at,
                                      JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &end);
        if (!document) /* This says what is wrong, without quoting the text. */
            document = json_parse(rest, text->length - at, err);
        int rc = document ? add_rows(rows, document, err) : -1;
        json_decref(document);
        if (rc < 0)
            return count ? error_prefix(err, "after %s", count_of(count, "JSON document").text)
                         : -1;
        count++;
        at += (size_t)end.position + strspn(rest + end.position, " \t\r\n");
    } while (at < text->length);
    return 0;
}

static int load(const char *path, json_t *rows, struct error *err)
{
    struct buf bytes = {0}, text = {0};
    const char *name = yaml_text_load(path, &bytes, err);
    int rc = name ? yaml_text_decode(name, buf_text(&bytes), bytes.length, &text, err) : -1;
    if (rc == 0 && read_rows(rows, &text, err) < 0)
        rc = error_prefix(err, "%s", path);
    buf_fini(&bytes);
    buf_fini(&text);
    return rc;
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
    if (text_equal(name, "<none>")) /* The CLI prints such a row for an empty list. */
        return 0;
    if (!address)
        return error_invalid(err,
                             "the list gives %.100s no management start IP; make it with "
                             "`dcmanager subcloud show NAME -f json` for each subcloud or, from "
                             "release 9 on, `dcmanager subcloud list --detail -f json`",
                             name);
    if (json_object_get(subclouds, name))
        return error_invalid(err, "%.100s is in the list twice", name);
    size_t length = strcspn(address, ","); /* Of a dual-stack pair, dcmanager uses the first. */
    address = text_trim(address, &length);
    json_t *spec =
        json_pack("{ss ss ss% ss* ss*}", "access", "starlingx", "management", "observed", "address",
                  address, length, "region", text_of(row, "region-name", "region_name"),
                  "description", text_of(row, "description", "description"));
    json_object_update(spec, shared);
    if (location)
        put_location(spec, location);
    json_put(subclouds, name, spec);
    return 0;
}

static int declare_all(const struct call *call, json_t *rows, json_t *subclouds)
{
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
    json_t *rows = json_array(), *subclouds = json_object();
    int rc = load(call_argument(call, 0), rows, call->err);
    if (rc == 0)
        rc = declare_all(call, rows, subclouds);
    if (rc == 0)
        rc = send_new(call, subclouds);
    json_decref(rows);
    json_decref(subclouds);
    return rc;
}

const struct flag subcloud_import_flags[] = {
    {"credentials", "SECRET", .help = "the secret with their Keystone user and password"},
    {"issuer", "SECRET", .help = "the secret with the root CA that signs their intermediates"},
    {"ca", "FILE", .help = "the PEM root that their certificates chain to"},
    {"port", "PORT", .help = "their Keystone's, if not 5001"},
    {"group", "NAME", .help = "their group"},
    {"dry-run", .help = "only show the changes", .type = FLAG_SWITCH},
    {0},
};
