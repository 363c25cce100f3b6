#include "core/plan/impact.h"

#include <stdlib.h>

#include "core/audit/status.h"

/* What one check would come to across the targets of one subcloud. */
struct forecast {
    bool applies, differs;
    enum status status;
};

/* A check as it would be, and the subclouds that it would affect. */
struct check_impact {
    const struct planned_check *check;
    struct forecast forecast; /* For the subcloud in hand. */
    size_t subclouds, out_of_sync, in_sync, unknown, dropped;
    size_t unbound; /* Targets for which its spec could not be expanded. */
    json_t *why;    /* For the first of those; or NULL. */
};

struct impact {
    struct check_impact *checks;
    size_t count;
};

struct impact *impact_new(const struct planned_fleet *fleet)
{
    struct impact *impact = NEW(struct impact);
    impact->checks = xcalloc(fleet->checks.count, sizeof(struct check_impact));
    INDEX_FOREACH(const struct planned_check, check, &fleet->checks) {
        if (check->changes || fleet->changes_targets)
            impact->checks[impact->count++].check = check;
    }
    return impact;
}

static const struct audit *present_audit(const struct planned_target *target, const char *check)
{
    if (target->info.host)
        return target->host ? index_find(&target->host->target.audits, check) : NULL;
    return target->subcloud ? index_find(&target->subcloud->target.audits, check) : NULL;
}

static void note_unbound(struct check_impact *counts, const struct target_info *target,
                         const char *why)
{
    if (counts->unbound++ > 0)
        return;
    char *text = xasprintf("%s%s%s: %s", target->subcloud, target->host ? "/" : "",
                           target->host ? target->host : "", why);
    counts->why = json_text(text);
    free(text);
}

static void foresee_target(struct check_impact *counts, const struct planned_target *target,
                           struct instant now)
{
    struct forecast *sum = &counts->forecast;
    const struct planned_check *check = counts->check;
    const struct subcloud_spec *spec = target->spec;
    const struct audit *audit = present_audit(target, check->name);
    if (!check->spec.kind || !check_spec_applies(&check->spec, spec->access, &target->info)) {
        sum->differs |= audit != NULL;
        return;
    }

    enum status status = STATUS_UNKNOWN;
    struct binding *binding = planned_check_bind(check, &target->info);
    if (audit && spec->management != MANAGEMENT_UNMANAGED)
        status = status_foresee(audit, binding, now);
    if (binding_error(binding) && (check->changes || !audit || !binding_error(audit->binding)))
        note_unbound(counts, &target->info, binding_error(binding));
    sum->differs |= audit && binding->spec_hash != audit->binding->spec_hash;
    binding_unref(binding);
    sum->differs |= !audit || spec->management != target->subcloud->spec.management;
    sum->applies = true;
    if (status > sum->status)
        sum->status = status;
}

/* `subcloud` is NULL for a new one. */
static void count_subcloud(struct check_impact *counts, const struct subcloud *subcloud)
{
    const struct forecast sum = counts->forecast;
    const struct rollup *rollup =
        subcloud ? index_find(&subcloud->rollups, counts->check->name) : NULL;
    bool was_out = rollup && rollup->status == STATUS_OUT_OF_SYNC;
    counts->subclouds += sum.applies;
    counts->dropped += rollup && !sum.applies;
    if (sum.applies && sum.differs) {
        counts->out_of_sync += sum.status == STATUS_OUT_OF_SYNC && !was_out;
        counts->in_sync += sum.status == STATUS_IN_SYNC && was_out;
        counts->unknown += sum.status == STATUS_UNKNOWN;
    }
    counts->forecast = (struct forecast){.status = STATUS_IN_SYNC};
}

size_t impact_visit(struct impact *impact, const struct planned_target *target, struct instant now)
{
    size_t work = 0;
    for (size_t i = 0; i < impact->count; i++) {
        struct check_impact *each = &impact->checks[i];
        if (target->spec)
            foresee_target(each, target, now);
        if (target->is_last)
            count_subcloud(each, target->subcloud);
        work += check_spec_visits(&each->check->spec);
    }
    return work;
}

static json_t *summarise_check(const struct check_impact *counts)
{
    return json_pack("{ss sI sI sI sI sI sI sO* ss*}", "check", counts->check->name, "subclouds",
                     (json_int_t)counts->subclouds, "out_of_sync", (json_int_t)counts->out_of_sync,
                     "in_sync", (json_int_t)counts->in_sync, "unknown", (json_int_t)counts->unknown,
                     "dropped", (json_int_t)counts->dropped, "cannot_apply",
                     (json_int_t)counts->unbound, "why", counts->why, "enforce",
                     counts->check->spec.enforce);
}

json_t *impact_summarise(const struct impact *impact)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < impact->count; i++) {
        const struct check_impact *each = &impact->checks[i];
        if (each->check->changes || each->out_of_sync || each->in_sync || each->unknown ||
            each->dropped || each->unbound)
            json_array_append_new(checks, summarise_check(each));
    }
    return checks;
}

void impact_free(struct impact *impact)
{
    if (!impact)
        return;
    for (size_t i = 0; i < impact->count; i++)
        json_decref(impact->checks[i].why);
    free(impact->checks);
    free(impact);
}
