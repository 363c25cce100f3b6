#include "core/plan/fleet.h"

#include "core/model/state.h"
#include "core/plan/guards.h"
#include "core/plan/references.h"
#include "core/plan/report.h"

#define NAMED_IN_EVENT_MAX 5 /* Records that the event names. It counts them all. */

struct planner {
    const struct core *core;
    const struct fleet *fleet;
    const struct fleet_file *file;
    bool prune;
    struct batch *batch;
    struct report report;
    json_t *warnings;
    size_t counts[SECTION_COUNT]; /* Of the entries that the fleet will have. */
    struct error *err;
};

static const struct index *entries_of(const struct planner *p, enum section section)
{
    return &p->file->sections[section].entries;
}

static bool is_pruned(const struct planner *p, enum section section, const char *name)
{
    return p->prune && p->file->sections[section].present &&
           !index_find(entries_of(p, section), name);
}

/* Write the record if it differs. Borrows both specs, either of which may be NULL. */
static void plan_entry(struct planner *p, enum section section, const char *name, json_t *before,
                       json_t *after)
{
    if (report_compare(&p->report, section_names[section], name, before, after))
        batch_put(p->batch, json_incref(after), "%s/%s", section_noun(section), name);
    if (!before && !section_has_built_in(section, name))
        p->counts[section]++;
    if (!after && !section_has_built_in(section, name))
        p->counts[section]--;
}

static int blame_entry(struct planner *p, enum section section, const char *name)
{
    error_prefix(p->err, "%s %s", section_noun(section), name);
    error_within(p->err, name);
    return error_within(p->err, section_names[section]);
}

static void plan_checks(struct planner *p)
{
    INDEX_FOREACH(const struct entry, entry, entries_of(p, SECTION_CHECKS)) {
        const struct check *old = index_find(&p->fleet->checks, entry->name);
        plan_entry(p, SECTION_CHECKS, entry->name, old && old->declared ? old->spec.json : NULL,
                   entry->body);
    }
    INDEX_FOREACH(const struct check, check, &p->fleet->checks) {
        if (check->declared && is_pruned(p, SECTION_CHECKS, check->name))
            plan_entry(p, SECTION_CHECKS, check->name, check->spec.json, NULL);
    }
}

static void plan_groups(struct planner *p)
{
    INDEX_FOREACH(const struct entry, entry, entries_of(p, SECTION_GROUPS)) {
        const struct group *old = index_find(&p->fleet->groups, entry->name);
        plan_entry(p, SECTION_GROUPS, entry->name, old && old->declared ? old->spec.json : NULL,
                   entry->body);
    }
    INDEX_FOREACH(const struct group, group, &p->fleet->groups) {
        if (group->declared && is_pruned(p, SECTION_GROUPS, group->name))
            plan_entry(p, SECTION_GROUPS, group->name, group->spec.json, NULL);
    }
}

static void plan_policies(struct planner *p)
{
    INDEX_FOREACH(const struct entry, entry, entries_of(p, SECTION_POLICIES)) {
        const struct entry *old = index_find(&p->fleet->policies, entry->name);
        plan_entry(p, SECTION_POLICIES, entry->name, old ? old->body : NULL, entry->body);
    }
    INDEX_FOREACH(const struct entry, policy, &p->fleet->policies) {
        if (is_pruned(p, SECTION_POLICIES, policy->name))
            plan_entry(p, SECTION_POLICIES, policy->name, policy->body, NULL);
    }
}

static bool group_will_exist(const struct planner *p, const char *name)
{
    return text_equal(name, DEFAULT_GROUP) || index_find(entries_of(p, SECTION_GROUPS), name) ||
           (index_find(&p->fleet->groups, name) && !is_pruned(p, SECTION_GROUPS, name));
}

static int refuse_group(struct planner *p, const char *name)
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

static int plan_subcloud(struct planner *p, const struct entry *entry)
{
    const struct subcloud *old = index_find(&p->fleet->subclouds, entry->name);
    const char *group = json_get_text_or(entry->body, "group", DEFAULT_GROUP);
    if (!group_will_exist(p, group))
        return refuse_group(p, group);
    if ((old && subcloud_check_access(old, entry->body, p->err) < 0) ||
        subcloud_check_timezone(p->core, old, entry->body, p->err) < 0)
        return -1;

    json_t *spec = json_incref(entry->body);
    json_t *management = old ? json_object_get(old->spec.json, "management") : NULL;
    if (management && !json_object_get(spec, "management")) {
        json_decref(spec);
        spec = json_copy(entry->body);
        json_object_set(spec, "management", management);
    }
    plan_entry(p, SECTION_SUBCLOUDS, entry->name, old ? old->spec.json : NULL, spec);
    json_decref(spec);
    return 0;
}

static int prune_subclouds(struct planner *p)
{
    /* From the end, where the index removes them fastest. */
    for (size_t i = p->prune ? p->fleet->subclouds.count : 0; i-- > 0;) {
        const struct subcloud *subcloud = index_at(&p->fleet->subclouds, i);
        bool pruned = is_pruned(p, SECTION_SUBCLOUDS, subcloud->name);
        if (pruned && !subcloud_has_joined_hosts(subcloud)) {
            plan_entry(p, SECTION_SUBCLOUDS, subcloud->name, subcloud->spec.json, NULL);
            continue;
        }
        if (pruned)
            report_kept(&p->report, subcloud->name);
        if (!group_will_exist(p, subcloud->spec.group) &&
            !index_find(entries_of(p, SECTION_SUBCLOUDS), subcloud->name))
            return error_as(p->err, ERROR_CONFLICT,
                            "pruning would delete the group %s, which the subcloud %s is still in; "
                            "keep the group in the file or move the subcloud",
                            subcloud->spec.group, subcloud->name);
    }
    return 0;
}

static int plan_sections(struct planner *p)
{
    p->counts[SECTION_CHECKS] = p->fleet->checks.count;
    p->counts[SECTION_GROUPS] = p->fleet->groups.count;
    p->counts[SECTION_SUBCLOUDS] = p->fleet->subclouds.count;
    p->counts[SECTION_POLICIES] = p->fleet->policies.count;
    plan_policies(p);
    plan_checks(p);
    plan_groups(p);
    INDEX_FOREACH(const struct entry, entry, entries_of(p, SECTION_SUBCLOUDS)) {
        if (plan_subcloud(p, entry) < 0)
            return blame_entry(p, SECTION_SUBCLOUDS, entry->name);
    }
    if (prune_subclouds(p) < 0)
        return -1;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if (section_size_validate(section, p->counts[section], p->err) < 0)
            return -1;
    }
    return references_validate(p->fleet, p->file, p->prune, p->warnings, p->err);
}

static void describe_apply(const struct planner *p, struct change *change)
{
    struct buf keys = {0};
    for (size_t i = 0; i < p->batch->count && i < NAMED_IN_EVENT_MAX; i++)
        buf_printf(&keys, "%s%s", i ? ", " : "", p->batch->records[i].key);
    change_describe(change, "fleet-applied", "fleet", "applied a fleet file: %s (%s%s)",
                    report_summary(&p->report).text, buf_text(&keys),
                    p->batch->count > NAMED_IN_EVENT_MAX ? ", ..." : "");
    buf_fini(&keys);
}

int plan_fleet_file(const struct core *core, const struct fleet_file *file, bool prune,
                    struct change *change, json_t **report, struct error *err)
{
    struct planner p = {.core = core,
                        .fleet = &core->fleet,
                        .file = file,
                        .prune = prune,
                        .batch = &change->batch,
                        .warnings = json_array(),
                        .err = err};
    report_init(&p.report);
    if (plan_sections(&p) < 0) {
        json_decref(report_finish(&p.report));
        json_decref(p.warnings);
        return -1;
    }
    describe_apply(&p, change);
    *report = report_finish(&p.report);
    json_put(*report, "warnings", p.warnings);
    return 0;
}
