#include "core/plan/report.h"

#include <stdio.h>

#include "core/record/history.h"

void report_init(struct report *report)
{
    *report =
        (struct report){.changes = json_array(), .kept = json_array(), .warnings = json_array()};
}

bool report_compare(struct report *report, const char *section, const char *name, json_t *before,
                    json_t *after)
{
    if (json_equal(before, after)) {
        report->unchanged++;
        return false;
    }
    (*(!before ? &report->created : !after ? &report->deleted : &report->changed))++;
    if (json_array_size(report->changes) < APPLY_LISTED_MAX)
        json_array_append_new(
            report->changes, history_change_new(section, name, before, after, report->with_values));
    return true;
}

void report_kept(struct report *report, const char *name)
{
    if (json_array_size(report->kept) < APPLY_LISTED_MAX)
        json_array_append_new(report->kept, json_string(name));
}

json_t *report_json(const struct report *report)
{
    return json_pack("{sI sI sI sI sO sO sO}", "created", (json_int_t)report->created, "changed",
                     (json_int_t)report->changed, "deleted", (json_int_t)report->deleted,
                     "unchanged", (json_int_t)report->unchanged, "changes", report->changes, "kept",
                     report->kept, "warnings", report->warnings);
}

void report_fini(struct report *report)
{
    json_decref(report->changes);
    json_decref(report->kept);
    json_decref(report->warnings);
}

struct phrase report_summary(const struct report *report)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%zu created, %zu changed, %zu deleted",
             report->created, report->changed, report->deleted);
    return phrase;
}
