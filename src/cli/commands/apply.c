#include "cli/commands/apply.h"

#include "cli/client/upload.h"
#include "cli/commands/dry_run.h"
#include "cli/fleet/fleet_document.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/report_view.h"

static int send_document(struct call *call, const struct fleet_document *document)
{
    if (!json_get_flag(call->flags, "dry-run") &&
        upload_missing(call->client, document->sources, call->err) < 0)
        return -1;

    struct buf route = {0};
    buf_add_text(&route, "/apply");
    const char *message = json_get_text(call->flags, "message");
    route_add_query(&route, "message", message && *message ? message : NULL);
    route_add_query(&route, "dry_run", json_get_flag(call->flags, "dry-run") ? "true" : NULL);
    route_add_query(&route, "prune", json_get_flag(call->flags, "prune") ? "true" : NULL);
    progress_show("Waiting for the controller...");
    int rc = json_get_flag(call->flags, "dry-run")
                 ? dry_run_request(call, buf_text(&route), document->json, document->sources)
                 : resource_request(call, "POST", buf_text(&route), json_incref(document->json),
                                    report_print);
    buf_fini(&route);
    return rc;
}

static void print_warnings(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++)
        print_note("%s", json_string_value(json_array_get(warnings, i)));
}

static int apply_files(struct call *call, const struct fleet_files *files)
{
    struct fleet_document document;
    int rc = fleet_document_build(&document, files, call->err);
    print_warnings(document.warnings);
    if (rc == 0 && (rc = send_document(call, &document)) < 0)
        fleet_files_blame(files, call->err);
    fleet_document_fini(&document);
    return rc;
}

static int run_apply(struct call *call)
{
    struct fleet_files files;
    int rc = fleet_files_load(&files, json_object_get(call->flags, "file"),
                              json_get_flag(call->flags, "prune"), call->err);
    print_warnings(files.warnings);
    if (rc == 0)
        rc = apply_files(call, &files);
    fleet_files_fini(&files);
    return rc;
}

static const struct flag apply_flags[] = {
    {"file", "FILE|DIR", "a fleet file, a folder of them, or - for standard input; repeatable",
     .type = FLAG_LIST, .letter = 'f', .required = true},
    {"message", "MESSAGE", "why, for `muster history`", .letter = 'm'},
    {"dry-run", .help = "only show the changes and how far they reach", .type = FLAG_SWITCH},
    {"prune", .help = "delete what the files' sections leave out", .type = FLAG_SWITCH},
    {0},
};

const struct command apply_commands[] = {
    {"apply", NULL, "Create or replace what fleet files declare, all or nothing",
     "muster apply -f fleet.yaml --dry-run", apply_flags, run_apply},
    {0},
};
