#include "core/plan/fleet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/model/state.h"
#include "core/plan/fleet_hosts.h"
#include "core/plan/guards.h"
#include "core/plan/references.h"
#include "core/plan/report.h"
#include "core/spec/owned.h"

#define NAMED_IN_EVENT_MAX 5 /* Records that the event names. It counts them all. */

struct fleet_plan {
    const struct core *core;
    const struct fleet *fleet;
    const struct fleet_file *file;
    bool prune;
    struct batch batch;
    struct report report;
    size_t counts[SECTION_COUNT]; /* Of the entries that the fleet will have. */
    struct error *err;

    /* How far it has come. */
    size_t stage;
    size_t subclouds_written; /* Of the file's. */
    size_t subclouds_left;    /* Of the fleet's, to consider for pruning. */
    struct hosts_plan hosts;
};

static const struct index *entries_of(const struct fleet_plan *p, enum section section)
{
    return &p->file->sections[section].entries;
}

static bool is_pruned(const struct fleet_plan *p, enum section section, const char *name)
{
    return fleet_file_deletes(p->file, p->prune, section, name);
}

/* Write the record if it differs. Borrows both specs, either of which may be NULL. */
static void plan_entry(struct fleet_plan *p, enum section section, const char *name, json_t *before,
                       json_t *after)
{
    if (report_compare(&p->report, section_names[section], name, before, after))
        batch_put(&p->batch, json_incref(after), "%s/%s", section_record_name(section), name);
    if (!before && !section_has_built_in(section, name))
        p->counts[section]++;
    if (!after && !section_has_built_in(section, name))
        p->counts[section]--;
}

/* `present` is the fleet's index for the section. Each of its objects starts with its name. */
static void plan_section(struct fleet_plan *p, enum section section, const struct index *present)
{
    p->counts[section] = present->count;
    INDEX_FOREACH(const struct entry, entry, entries_of(p, section))
        plan_entry(p, section, entry->name, fleet_declared(p->fleet, section, entry->name),
                   entry->body);
    for (size_t i = 0; i < present->count; i++) {
        const char *name = *(const char **)index_at(present, i);
        json_t *old = fleet_declared(p->fleet, section, name);
        if (old && is_pruned(p, section, name))
            plan_entry(p, section, name, old, NULL);
    }
}

static int remember_secret_path(struct fleet_plan *p, const char *path, json_t *planned)
{
    struct digest name = digest_of(path, strlen(path));
    if (index_find(&p->fleet->secret_paths, name.hex) || json_object_get(planned, name.hex))
        return 0;
    if (p->fleet->secret_paths.count + json_object_size(planned) >= ENTRIES_MAX)
        return error_as(p->err, ERROR_CONFLICT, "secrets can be put at no more than %s in all",
                        count_of(ENTRIES_MAX, "path").text);
    json_put_flag(planned, name.hex, true);
    batch_put(&p->batch, json_pack("{ss}", "path", path), "secret-path/%s", name.hex);
    return 0;
}

/* A host may keep a file long after its check has gone, so a path that gets a secret is remembered
 * for good; see spec/conceal.h. */
static int plan_secret_paths(struct fleet_plan *p, const struct entry *check, json_t *planned)
{
    if (!json_object_get(check->body, CHECK_TEMPLATES) ||
        json_equal(check->body, fleet_declared(p->fleet, SECTION_CHECKS, check->name)))
        return 0;
    struct check_spec spec;
    if (check_spec_decode(check->body, &spec, p->err) < 0)
        return -1;
    json_t *paths = spec.has_secret ? owned_things(spec.kind, spec.json) : NULL;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(paths); i++)
        rc = remember_secret_path(p, json_string_value(json_array_get(paths, i)), planned);
    json_decref(paths);
    check_spec_fini(&spec);
    return rc < 0 ? section_blame_entry(SECTION_CHECKS, check->name, p->err) : 0;
}

static int plan_all_secret_paths(struct fleet_plan *p)
{
    json_t *planned = json_object();
    int rc = 0;
    INDEX_FOREACH(const struct entry, check, entries_of(p, SECTION_CHECKS))
        rc = rc < 0 ? rc : plan_secret_paths(p, check, planned);
    json_decref(planned);
    return rc;
}

static bool group_will_exist(const struct fleet_plan *p, const char *name)
{
    return text_equal(name, DEFAULT_GROUP) || index_find(entries_of(p, SECTION_GROUPS), name) ||
           (index_find(&p->fleet->groups, name) && !is_pruned(p, SECTION_GROUPS, name));
}

static int refuse_group(struct fleet_plan *p, const char *name)
{
    struct guess guess = {.word = name};
    INDEX_FOREACH(const struct entry, entry, entries_of(p, SECTION_GROUPS))
        guess_offer(&guess, entry->name);
    if (guess.best)
        error_invalid(p->err, "there is no group \"%s\"; did you mean \"%s\"?", name, guess.best);
    else if (fleet_group(p->fleet, name, p->err))
        error_invalid(p->err, "its group \"%s\" is not in the file, so it would be pruned", name);
    p->err->kind = ERROR_INVALID;
    return error_within(p->err, "group");
}

static int plan_subcloud(struct fleet_plan *p, const struct entry *entry)
{
    const struct subcloud *old = index_find(&p->fleet->subclouds, entry->name);
    const char *group = json_get_text_or(entry->body, "group", DEFAULT_GROUP);
    if (!old && p->file->reverts)
        return 0;
    if (!group_will_exist(p, group))
        return refuse_group(p, group);
    if ((old && subcloud_check_access(old, entry->body, p->err) < 0) ||
        subcloud_check_timezone(p->core, old, entry->body, p->err) < 0)
        return -1;

    json_t *spec = json_incref(entry->body);
    json_t *management = old ? json_object_get(old->spec.json, "management") : NULL;
    if (management && !json_object_get(spec, "management") && !p->file->reverts) {
        json_decref(spec);
        spec = json_copy(entry->body);
        json_object_set(spec, "management", management);
    }
    plan_entry(p, SECTION_SUBCLOUDS, entry->name, old ? old->spec.json : NULL, spec);
    json_decref(spec);
    return 0;
}

static int plan_subclouds(struct fleet_plan *p)
{
    const struct index *entries = entries_of(p, SECTION_SUBCLOUDS);
    for (size_t work = 0; p->subclouds_written < entries->count;) {
        if (work >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        const struct entry *entry = index_at(entries, p->subclouds_written++);
        work += record_visits(entry->body);
        if (plan_subcloud(p, entry) < 0)
            return section_blame_entry(SECTION_SUBCLOUDS, entry->name, p->err);
    }
    return 0;
}

static int prune_subcloud(struct fleet_plan *p, const struct subcloud *subcloud)
{
    bool pruned = is_pruned(p, SECTION_SUBCLOUDS, subcloud->name);
    if (pruned && !subcloud_has_joined_hosts(subcloud)) {
        plan_entry(p, SECTION_SUBCLOUDS, subcloud->name, subcloud->spec.json, NULL);
        return 0;
    }
    if (pruned)
        report_kept(&p->report, subcloud->name);
    if (group_will_exist(p, subcloud->spec.group) ||
        index_find(entries_of(p, SECTION_SUBCLOUDS), subcloud->name))
        return 0;
    return error_as(p->err, ERROR_CONFLICT,
                    "%s would delete the group %s, which the subcloud %s is still in; %s"
                    "move the subcloud",
                    p->file->reverts ? "the revert" : "pruning", subcloud->spec.group,
                    subcloud->name, p->file->reverts ? "" : "keep the group in the file or ");
}

/* From the end, where the index removes them fastest. */
static int prune_subclouds(struct fleet_plan *p)
{
    for (size_t work = 0; p->subclouds_left > 0; work++) {
        if (work == FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        if (prune_subcloud(p, index_at(&p->fleet->subclouds, --p->subclouds_left)) < 0)
            return -1;
    }
    return 0;
}

/* These sections have few enough entries for one slice. */
static int plan_small_sections(struct fleet_plan *p)
{
    plan_section(p, SECTION_VARS, &p->fleet->vars);
    plan_section(p, SECTION_POLICIES, &p->fleet->policies);
    plan_section(p, SECTION_CHECKS, &p->fleet->checks);
    plan_section(p, SECTION_GROUPS, &p->fleet->groups);
    return plan_all_secret_paths(p);
}

static int plan_hosts(struct fleet_plan *p)
{
    return hosts_plan_advance(&p->hosts, p->err);
}

static int validate_whole(struct fleet_plan *p)
{
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if (section_size_validate(section, p->counts[section], p->err) < 0)
            return -1;
    }
    return references_validate(p->fleet, p->file, p->prune, p->report.warnings, p->err);
}

/* Records are applied in this order, so a target is bound only once all that it inherits is in
 * place. */
static int (*const stages[])(struct fleet_plan *p) = {plan_small_sections, plan_subclouds,
                                                      prune_subclouds, plan_hosts, validate_whole};

static void describe_apply(const struct fleet_plan *p, struct change *change)
{
    struct buf keys = {0};
    size_t count = 0;
    for (size_t i = 0; i < p->batch.count && count <= NAMED_IN_EVENT_MAX; i++) {
        const char *key = p->batch.records[i].key;
        if (text_starts_with(key, "secret-path/"))
            continue;
        buf_printf(&keys, "%s%s", count ? ", " : "", count < NAMED_IN_EVENT_MAX ? key : "...");
        count++;
    }
    if (p->file->reverts)
        change_describe(change, "fleet-reverted", "fleet",
                        "reverted to revision %" PRIu64 ": %s (%s)", p->file->revision,
                        report_summary(&p->report).text, buf_text(&keys));
    else
        change_describe(change, "fleet-applied", "fleet", "applied a fleet file: %s (%s)",
                        report_summary(&p->report).text, buf_text(&keys));
    buf_fini(&keys);
}

/* Subclouds are left out, since they may come from joins alone. */
static json_t *list_unpruned(const struct fleet_plan *p)
{
    json_t *sections = json_array();
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if (section != SECTION_SUBCLOUDS && !p->file->sections[section].present &&
            p->counts[section] > section_built_in_count(section))
            json_array_append_new(sections, json_string(section_names[section]));
    }
    return sections;
}

struct fleet_plan *fleet_plan_new(const struct core *core, const struct fleet_file *file,
                                  unsigned options)
{
    const struct fleet *fleet = &core->fleet;
    struct fleet_plan *p = NEW(struct fleet_plan);
    *p = (struct fleet_plan){
        .core = core, .fleet = fleet, .file = file, .prune = options & APPLY_PRUNES};
    p->counts[SECTION_SUBCLOUDS] = fleet->subclouds.count;
    p->subclouds_left = p->prune || file->reverts ? fleet->subclouds.count : 0;
    p->hosts = (struct hosts_plan){
        .fleet = fleet, .file = file, .prune = p->prune, .batch = &p->batch, .report = &p->report};
    report_init(&p->report);
    p->report.with_values = options & APPLY_SHOWS_VALUES;
    json_array_extend(p->report.warnings, file->warnings);
    return p;
}

int fleet_plan_advance(struct fleet_plan *p, struct change *change, json_t **report,
                       struct error *err)
{
    p->err = err;
    for (; p->stage < ARRAY_LEN(stages); p->stage++) {
        int rc = stages[p->stage](p);
        if (rc != 0)
            return rc;
    }
    describe_apply(p, change);
    batch_move(&change->batch, &p->batch);
    *report = report_json(&p->report);
    if (p->prune)
        json_put(*report, "unpruned", list_unpruned(p));
    return 0;
}

void fleet_plan_free(struct fleet_plan *p)
{
    report_fini(&p->report);
    hosts_plan_fini(&p->hosts);
    batch_fini(&p->batch);
    free(p);
}

int plan_fleet_file(const struct core *core, const struct fleet_file *file, unsigned options,
                    struct change *change, json_t **report, struct error *err)
{
    struct fleet_plan *p = fleet_plan_new(core, file, options);
    int rc = PLAN_UNFINISHED;
    while (rc == PLAN_UNFINISHED)
        rc = fleet_plan_advance(p, change, report, err);
    fleet_plan_free(p);
    return rc;
}
