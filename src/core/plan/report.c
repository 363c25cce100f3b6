#include "core/plan/report.h"

#include <stdio.h>

void report_init(struct report *report)
{
    *report = (struct report){.changes = json_array(), .kept = json_array()};
}

static json_t *differing_keys(json_t *before, json_t *after)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach(after, key, value) {
        if (!json_equal(value, json_object_get(before, key)))
            json_array_append_new(keys, json_string(key));
    }
    json_object_foreach(before, key, value) {
        if (!json_object_get(after, key))
            json_array_append_new(keys, json_string(key));
    }
    return keys;
}

bool report_compare(struct report *report, const char *section, const char *name, json_t *before,
                    json_t *after)
{
    if (json_equal(before, after)) {
        report->unchanged++;
        return false;
    }
    (*(!before ? &report->created : !after ? &report->deleted : &report->changed))++;
    if (json_array_size(report->changes) < APPLY_LISTED_MAX) {
        const char *action = !before ? "create" : !after ? "delete" : "change";
        json_t *keys = before && after ? differing_keys(before, after) : json_array();
        json_array_append_new(report->changes,
                              json_pack("{ss ss ss so}", "section", section, "name", name, "action",
                                        action, "keys", keys));
    }
    return true;
}

void report_kept(struct report *report, const char *name)
{
    if (json_array_size(report->kept) < APPLY_LISTED_MAX)
        json_array_append_new(report->kept, json_string(name));
}

json_t *report_finish(struct report *report)
{
    return json_pack("{sI sI sI sI so so}", "created", (json_int_t)report->created, "changed",
                     (json_int_t)report->changed, "deleted", (json_int_t)report->deleted,
                     "unchanged", (json_int_t)report->unchanged, "changes", report->changes, "kept",
                     report->kept);
}

struct phrase report_summary(const struct report *report)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%zu created, %zu changed, %zu deleted",
             report->created, report->changed, report->deleted);
    return phrase;
}
