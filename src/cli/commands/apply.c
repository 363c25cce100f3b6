#include "cli/commands/apply.h"

#include "cli/client/upload.h"
#include "cli/commands/fleet_document.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/report_view.h"
#include "formats/yaml.h"

static int send_document(struct call *call, const struct fleet_document *document)
{
    if (!json_get_flag(call->flags, "dry-run") &&
        upload_missing(call->client, document->sources, call->err) < 0)
        return -1;

    struct buf route = {0};
    buf_add_text(&route, "/apply");
    route_add_query(&route, "dry_run", json_get_flag(call->flags, "dry-run") ? "true" : NULL);
    route_add_query(&route, "prune", json_get_flag(call->flags, "prune") ? "true" : NULL);
    progress_show("Waiting for the controller...");
    int rc =
        resource_request(call, "POST", buf_text(&route), json_incref(document->json), report_print);
    buf_fini(&route);
    return rc;
}

static int run_apply(struct call *call)
{
    const char *path = json_get_text(call->flags, "file");
    struct yaml_file *file = yaml_file_load_fleet(path, call->err);
    if (!file)
        return -1;

    size_t i;
    json_t *warning;
    json_array_foreach(yaml_file_warnings(file), i, warning)
        print_note("%s", json_string_value(warning));

    struct fleet_document document;
    int rc = fleet_document_build(&document, yaml_file_root(file), path, call->err);
    if (rc < 0)
        yaml_file_blame(file, call->err);
    else if ((rc = send_document(call, &document)) < 0 && call->err->pointer[0])
        yaml_file_blame(file, call->err);
    fleet_document_fini(&document);
    yaml_file_free(file);
    return rc;
}

static const struct flag apply_flags[] = {
    {"file", "FILE", "the fleet file, or - for standard input", .letter = 'f', .required = true},
    {"dry-run", .help = "only show the changes and how far they reach", .type = FLAG_SWITCH},
    {"prune", .help = "delete what the file's sections leave out", .type = FLAG_SWITCH},
    {0},
};

const struct command apply_commands[] = {
    {"apply", NULL, "Create or replace what a fleet file declares, all or nothing",
     "muster apply -f fleet.yaml --dry-run", apply_flags, run_apply},
    {0},
};
