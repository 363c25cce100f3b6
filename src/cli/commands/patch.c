#include "cli/commands/patch.h"

#include <strings.h>

#include "cli/frame/args.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/patch_view.h"
#include "patchfile/patch_file.h"

#define CENTRAL_REGION "SystemController"

static int check_region(const struct call *call)
{
    const char *region = json_get_text_or(call->flags, REGION_FLAG_NAME, CENTRAL_REGION);
    if (text_equal(region, CENTRAL_REGION))
        return 0;
    return error_invalid(call->err,
                         "the region \"%s\" is not supported: patches are kept in " CENTRAL_REGION
                         "; to patch some subclouds only, use `muster patch apply --select`",
                         region);
}

static int run_build(struct call *call)
{
    if (check_region(call) < 0)
        return -1;
    const char *output = json_get_text(call->flags, "file");
    json_t *built = patch_file_build(call_argument(call, 0), json_get_text(call->flags, "key"),
                                     output, call->err);
    if (!built)
        return -1;
    json_put_text(built, "file", output);
    if (call->json)
        print_json(built);
    else
        print_line("Built the patch %s as %s.", json_get_text(built, "id"), output);
    json_decref(built);
    return 0;
}

static void print_notes(json_t *report)
{
    json_t *notes = json_object_get(report, "notes");
    bool dry_run = json_get_flag(report, "dry_run");
    for (size_t i = 0; i < json_array_size(notes); i++)
        print_line("%s%s", dry_run ? "Dry run: " : "", json_string_value(json_array_get(notes, i)));
    if (dry_run)
        print_line("Nothing was changed.");
}

/* Each file stands alone, so one that is refused does not hold up the rest. */
static int run_upload(struct call *call)
{
    if (check_region(call) < 0)
        return -1;
    json_t *all = json_pack("{s[] s[] s[]}", "patches", "notes", "refused");
    json_t *refused = json_object_get(all, "refused");
    for (size_t i = 0; i < json_array_size(call->arguments); i++) {
        const char *path = call_argument(call, i);
        json_t *report = client_send_file(call->client, "POST", "/patches", path, call->err);
        json_array_extend(json_object_get(all, "patches"), json_object_get(report, "patches"));
        json_array_extend(json_object_get(all, "notes"), json_object_get(report, "notes"));
        if (!report) {
            print_note("muster: %s was not uploaded: %s", path, call->err->text);
            json_array_append_new(refused, json_text(path));
        } else if (!call->json) {
            print_notes(report);
        }
        json_decref(report);
    }
    if (call->json)
        print_json(all);
    int status = json_array_size(refused) > 0 ? EXIT_FAILED : EXIT_DONE;
    json_decref(all);
    return status;
}

static void print_effect(json_t *report)
{
    json_t *subclouds = json_object_get(report, "subclouds");
    uint64_t behind = (uint64_t)json_get_int(subclouds, "out-of-sync", 0);
    uint64_t unknown = (uint64_t)json_get_int(subclouds, "unknown", 0);
    print_notes(report);
    print_span(behind ? TONE_BAD : TONE_PLAIN, "%s %s now out of sync",
               count_of(behind, "subcloud").text, behind == 1 ? "is" : "are");
    if (unknown)
        print_span(TONE_PLAIN, ", and %s not known", count_text(unknown).text);
    print_line(".");
    if (behind || unknown)
        print_line("Next: muster rollout start patching --wait");
}

static int change(struct call *call, const char *route, void (*print)(json_t *report))
{
    bool all = json_get_flag(call->flags, "all");
    if (all == (json_array_size(call->arguments) > 0))
        return usage_error(call->err, "either name patches or give --all");
    if (!all && json_get_text(call->flags, "release"))
        return usage_error(call->err, "--release goes with --all");
    if (check_region(call) < 0)
        return -1;
    json_t *body = json_pack("{sO* sO* sO* sO* sO*}", "ids", all ? NULL : call->arguments, "all",
                             json_object_get(call->flags, "all"), "release",
                             json_object_get(call->flags, "release"), "select",
                             json_object_get(call->flags, "select"), "even_unremovable",
                             json_object_get(call->flags, "removeunremovable"));
    return resource_request(call, "POST", route, body, print);
}

static int run_apply(struct call *call)
{
    return change(call, "/patches/apply", print_effect);
}

static int run_remove(struct call *call)
{
    return change(call, "/patches/remove", print_effect);
}

static int run_commit(struct call *call)
{
    bool dry_run = json_get_flag(call->flags, "dry-run");
    return change(call, dry_run ? "/patches/commit?dry_run=true" : "/patches/commit", print_notes);
}

static int run_delete(struct call *call)
{
    return change(call, "/patches/delete", print_notes);
}

/* Frees `route`. */
static int list(struct call *call, struct buf *route, void (*print)(json_t *items))
{
    json_t *items = check_region(call) < 0 ? NULL : resource_gather(call, buf_text(route));
    int rc = items ? 0 : -1;
    if (rc == 0)
        call->json ? print_json(items) : print(items);
    json_decref(items);
    buf_fini(route);
    return rc;
}

static int run_query(struct call *call)
{
    static const char *const words[] = {"available", "applied", "committed", "all", NULL};
    static const char *const states[] = {"Available", "Applied", "Committed", NULL};
    const char *word = call_argument(call, 0) ? call_argument(call, 0) : "all";
    size_t at = 0;
    while (words[at] && strcasecmp(words[at], word) != 0)
        at++;
    if (!words[at]) {
        error_unknown_word(call->err, "state", word, words);
        return EXIT_USAGE;
    }
    struct buf route = {0};
    buf_add_text(&route, "/patches");
    route_add_query(&route, "repostate", states[at]);
    route_add_query(&route, "release", json_get_text(call->flags, "release"));
    return list(call, &route, patch_print_query);
}

static int run_query_hosts(struct call *call)
{
    struct buf route = {0};
    buf_add_text(&route, "/patches/-/hosts");
    route_add_query(&route, "select", json_get_text(call->flags, "select"));
    route_add_query(&route, "status", json_get_text(call->flags, "status"));
    return list(call, &route, patch_print_hosts);
}

static json_t *fetch(struct call *call, const char *id)
{
    struct api_object object;
    if (api_object_locate(&object, "patch", "/patches", id, call->err) < 0)
        return NULL;
    return client_request(call->client, "GET", object.route, NULL, call->err);
}

static int run_show(struct call *call)
{
    if (check_region(call) < 0)
        return -1;
    size_t named = json_array_size(call->arguments);
    json_t *found = json_array();
    for (size_t i = 0; i < named; i++) {
        json_t *patch = fetch(call, call_argument(call, i));
        if (patch)
            json_array_append_new(found, patch);
        else
            print_note("muster: %s", call->err->text);
    }
    size_t count = json_array_size(found);
    if (call->json && count > 0)
        print_json(named == 1 ? json_array_get(found, 0) : found);
    for (size_t i = 0; !call->json && i < count; i++)
        patch_print_details(json_array_get(found, i));
    json_decref(found);
    return count == named ? EXIT_DONE : EXIT_FAILED;
}

static const struct flag region_flags[] = {REGION_FLAG, {0}};

static const struct flag build_flags[] = {
    {"key", "PRIVATE.pem", .help = "the RSA key to sign it with", .required = true},
    {"output", "FILE", .help = "the .patch file to write; for a format, write -o", .required = true,
     .stored_as = "file"},
    REGION_FLAG,
    {0},
};

static const struct flag apply_flags[] = {
    {"select", "SELECTOR", .help = "only for these hosts; replaces an earlier selector"},
    {"all", .help = "every available patch", .type = FLAG_SWITCH},
    {"release", "RELEASE", .help = "with --all: only the patches for this release"},
    REGION_FLAG,
    {0},
};

static const struct flag remove_flags[] = {
    {"removeunremovable", .help = "even if it is marked unremovable", .type = FLAG_SWITCH},
    REGION_FLAG,
    {0},
};

static const struct flag commit_flags[] = {
    {"dry-run", .help = "say what would be committed", .type = FLAG_SWITCH},
    {"all", .help = "every applied patch", .type = FLAG_SWITCH},
    {"release", "RELEASE", .help = "with --all: only the patches for this release"},
    REGION_FLAG,
    {0},
};

static const struct flag query_flags[] = {
    {"release", "RELEASE", .help = "only the patches for this release"},
    REGION_FLAG,
    {0},
};

static const struct flag hosts_flags[] = {
    {"select", "SELECTOR", .help = "only these hosts"},
    {"status", .help = "only hosts whose patches have this status",
     .words = WORDS("in-sync", "out-of-sync", "unknown")},
    REGION_FLAG,
    {0},
};

const struct command patch_commands[] = {
    {"patch build", "DIR", "Make a signed .patch file from a folder",
     "muster patch build motd-1 --key signing.pem --output motd-1.patch", build_flags, run_build},
    {"patch upload", "FILE...", "Add .patch files to the catalogue",
     "muster patch upload motd-1.patch", region_flags, run_upload},
    {"patch apply", "[ID...]", "Say that hosts should have these patches",
     "muster patch apply motd-1 --select group=stores", apply_flags, run_apply},
    {"patch remove", "ID...", "Say that no host should have these patches",
     "muster patch remove motd-1", remove_flags, run_remove},
    {"patch commit", "[ID...]", "Make applied patches, and those they require, permanent",
     "muster patch commit motd-1 --dry-run", commit_flags, run_commit},
    {"patch delete", "ID...", "Erase patches that are not applied", "muster patch delete motd-1",
     region_flags, run_delete},
    {"patch query", "[STATE]", "List patches: all, or the available, applied or committed ones",
     "muster patch query applied", query_flags, run_query},
    {"patch query-hosts", NULL, "List hosts, and whether their patches are current",
     "muster patch query-hosts --status out-of-sync", hosts_flags, run_query_hosts},
    {"patch show", "ID...", "Show patches in full", "muster patch show motd-1", region_flags,
     run_show},
    {0},
};
