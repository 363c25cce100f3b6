#include "api/resources/host_diff.h"

#include <stdlib.h>

#include "api/frame/text_diff.h"
#include "sys/clock.h"

/* The reply has no pages, and is begun in one turn of the loop. Further checks are only counted. */
#define CHECKS_LISTED_MAX FIELD_LIST_ITEMS_MAX

/* A file to fetch from the host. */
struct desired_file {
    json_t *entry; /* Its check's, in the reply. Borrowed. */
    char *path;
    char *sha256;
    json_t *content; /* NULL if it is in the file store. */
};

struct host_diff {
    json_t *reply;
    json_t *input;
    json_t *spec_hashes; /* Of the checks that have files to fetch, by name. */
    struct desired_file files[DIFFS_MAX];
    size_t file_count;
    size_t content_bytes; /* Of all `content`, for which templates were rendered on the loop. */
};

static bool is_of_kind(const struct audit *audit, const char *kind)
{
    return text_equal(binding_kind(audit->binding)->name, kind);
}

static bool is_comparable(const struct audit *audit)
{
    return is_of_kind(audit, "file") || is_of_kind(audit, "directory");
}

/* Audits are bound anew a slice at a time, so the check may know before the binding does. */
static bool is_concealed(const struct audit *audit)
{
    return audit->check->spec.concealed ||
           json_get_flag(binding_spec(audit->binding), CHECK_CONCEALED);
}

static json_t *diffs_of(const json_t *entry)
{
    return json_object_get(entry, "diffs");
}

static bool is_full(const struct host_diff *diff)
{
    return diff->file_count == DIFFS_MAX || diff->content_bytes >= DIFFS_BYTES_MAX;
}

static void add_file(struct host_diff *diff, json_t *entry, const char *path, const char *sha256,
                     json_t *content)
{
    diff->files[diff->file_count++] = (struct desired_file){
        .entry = entry,
        .path = xstrdup(path),
        .sha256 = xstrdup(sha256),
        .content = json_incref(content),
    };
    diff->content_bytes += json_string_length(content);
    json_array_append_new(json_object_get(diff->input, "files"),
                          json_pack("{ss ss}", "path", path, "sha256", sha256));
}

/* Only a file whose content the check gives is fetched. One that is to be absent, or just to have
 * some mode, may well be a private key. It is the binding that must give it, as the path is the
 * binding's too, and the check may be newer. */
static void choose_file(struct host_diff *diff, json_t *entry, const struct audit *audit)
{
    const json_t *bound = binding_spec(audit->binding);
    if (!json_object_get(bound, CHECK_CONTENT) && !json_object_get(bound, "source") &&
        !json_object_get(bound, CHECK_TEMPLATE))
        return;
    const char *path = json_get_text(bound, "path");
    if (is_full(diff)) {
        diff_left_out_add(diffs_of(entry), path, 1);
        return;
    }
    struct error err;
    json_t *spec = audit_spec_for_display(audit, &err);
    if (spec)
        add_file(diff, entry, json_get_text(spec, "path"), json_get_text(spec, "sha256"),
                 json_object_get(spec, CHECK_CONTENT));
    else
        diff_summary_add(diffs_of(entry), path, "%s", err.text);
    json_decref(spec);
}

/* The last facts say which files of a tree differ, so the host need not read them all again. */
static void choose_tree(struct host_diff *diff, json_t *entry, const struct audit *audit)
{
    const struct binding *binding = audit->binding;
    const json_t *facts =
        audit->facts.input_hash == binding->input_hash ? facts_value(&audit->facts) : NULL;
    const char *folder = json_get_text(binding_spec(binding), "path"), *name;
    size_t left_out = 0;
    json_t *wanted;
    json_object_foreach(json_object_get(binding_spec(binding), "entries"), name, wanted) {
        const char *sha256 = json_get_text(wanted, "sha256");
        const json_t *seen = json_object_get(json_object_get(facts, "entries"), name);
        if (!sha256 || text_equal(sha256, json_get_text(seen, "sha256")))
            continue;
        if (is_full(diff)) {
            left_out++;
            continue;
        }
        char *joined = xasprintf("%s/%s", folder, name), *path = path_tidy(joined);
        add_file(diff, entry, path, sha256, NULL);
        free(path);
        free(joined);
    }
    if (left_out > 0)
        diff_left_out_add(diffs_of(entry), folder, left_out);
}

static void add_check(struct host_diff *diff, const struct audit *audit)
{
    struct explanation explanation;
    audit_explain(audit, clock_now(), &explanation);
    json_t *entry = json_pack("{ss ss so s[]}", "check", audit->name, "status",
                              status_names[explanation.status], "reason",
                              json_text(explanation.reason), "diffs");
    json_array_append_new(json_object_get(diff->reply, "checks"), entry);
    if (!audit_is_possible(audit) || json_object_get(binding_spec(audit->binding), "link"))
        return;
    size_t files_before = diff->file_count;
    if (is_concealed(audit))
        diff_summary_add(diffs_of(entry), json_get_text(binding_spec(audit->binding), "path"),
                         "it holds a secret, or once did, so no line of it is fetched or shown");
    else if (is_of_kind(audit, "directory"))
        choose_tree(diff, entry, audit);
    else
        choose_file(diff, entry, audit);
    if (diff->file_count > files_before)
        json_put_int(diff->spec_hashes, audit->name, (int64_t)audit->binding->spec_hash);
}

static int check_name(const struct core *core, const struct host *host, const char *name,
                      struct error *err)
{
    if (!fleet_check(core_fleet(core), name, err))
        return -1;
    const struct audit *audit = index_find(&host->target.audits, name);
    if (!audit)
        return error_as(err, ERROR_NOT_FOUND, "the check %s does not apply to %s/%s", name,
                        host->subcloud->name, host->name);
    if (!is_comparable(audit))
        return error_invalid(err,
                             "the check %s is of the kind %s, and only a file or a directory has "
                             "a diff; see `muster why %s/%s`",
                             name, audit->check->spec.kind->name, host->subcloud->name, host->name);
    return 0;
}

static bool is_chosen(const struct audit *audit, const json_t *names)
{
    return json_array_size(names) > 0 ? json_list_has(names, audit->name)
                                      : is_comparable(audit) && audit->status != STATUS_IN_SYNC;
}

struct host_diff *host_diff_new(const struct core *core, const struct host *host,
                                const json_t *names, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (check_name(core, host, json_string_value(json_array_get(names, i)), err) < 0)
            return NULL;
    }
    struct host_diff *diff = NEW(struct host_diff);
    diff->input = json_pack("{s[]}", "files");
    diff->spec_hashes = json_object();
    diff->reply =
        json_pack("{ss ss s[]}", "subcloud", host->subcloud->name, "host", host->name, "checks");
    int64_t total = 0;
    INDEX_FOREACH(const struct audit, audit, &host->target.audits) {
        if (is_chosen(audit, names) && ++total <= CHECKS_LISTED_MAX)
            add_check(diff, audit);
    }
    json_put_int(diff->reply, "checks_total", total);
    return diff;
}

void host_diff_free(struct host_diff *diff)
{
    for (size_t i = 0; i < diff->file_count; i++) {
        free(diff->files[i].path);
        free(diff->files[i].sha256);
        json_decref(diff->files[i].content);
    }
    json_decref(diff->input);
    json_decref(diff->spec_hashes);
    json_decref(diff->reply);
    free(diff);
}

json_t *host_diff_probe_input(const struct host_diff *diff)
{
    return diff->file_count > 0 ? diff->input : NULL;
}

int host_diff_confirm(const struct host_diff *diff, const struct host *host, struct error *err)
{
    const char *name;
    json_t *spec_hash;
    json_object_foreach(diff->spec_hashes, name, spec_hash) {
        const struct audit *audit = index_find(&host->target.audits, name);
        if (!audit || is_concealed(audit) ||
            audit->binding->spec_hash != (uint64_t)json_integer_value(spec_hash))
            return error_as(err, ERROR_CONFLICT,
                            "the check %s changed while its files were fetched; ask again", name);
    }
    return 0;
}

/* Returns why there is nothing to compare, or NULL. */
static const char *read_seen(const json_t *seen, struct diff_side *side)
{
    int64_t size = json_get_int(seen, "size", -1);
    if (size >= 0)
        diff_side_set_size(side, (uint64_t)size, "more than a host sends at once");
    else if (!json_get_flag(seen, "missing") &&
             !diff_side_decode(side, json_get_text(seen, "content_base64")))
        return json_get_text_or(seen, "withheld", "the agent's answer makes no sense");
    return NULL;
}

static void compare_file(const struct desired_file *file, const json_t *seen,
                         struct file_store *files, struct diff_budget *budget)
{
    struct diff_side real = {.label = "on the host"}, desired = {.label = "desired"};
    const char *why = read_seen(seen, &real);
    if (why) {
        diff_summary_add(diffs_of(file->entry), file->path, "not shown: %.500s", why);
        return;
    }
    if (file->content)
        diff_side_set(&desired, json_string_value(file->content),
                      json_string_length(file->content));
    else
        diff_side_load(&desired, files, file->sha256);
    text_diff_add(diffs_of(file->entry), file->path, &real, &desired, budget);
    diff_side_fini(&real);
    diff_side_fini(&desired);
}

void host_diff_compare(struct host_diff *diff, const json_t *answer, struct file_store *files)
{
    struct diff_budget budget = {0};
    for (size_t i = 0; i < diff->file_count; i++) {
        const struct desired_file *file = &diff->files[i];
        const json_t *seen = json_array_get(json_object_get(answer, "files"), i);
        if (json_get_flag(seen, "same"))
            continue;
        if (diff_budget_is_spent(&budget))
            diff_left_out_add(diffs_of(file->entry), file->path, 1);
        else
            compare_file(file, seen, files, &budget);
    }
}

json_t *host_diff_reply(const struct host_diff *diff)
{
    return json_incref(diff->reply);
}
