#include "core/audit/audit_record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/audit/certificate.h"
#include "core/audit/facts_budget.h"
#include "core/audit/trouble.h"
#include "core/model/state.h"
#include "core/spec/conceal.h"

char *audit_key(const struct audit *audit, const char *what)
{
    const char *subcloud = audit->subcloud->name;
    return audit->host
               ? xasprintf(HOST_KEY "/%s/%s", subcloud, audit->host->name, what, audit->name)
               : xasprintf(SUBCLOUD_KEY "/%s/%s", subcloud, what, audit->name);
}

void audit_save(struct unsaved *unsaved, struct batch *batch)
{
    const struct audit *audit = CONTAINER_OF(unsaved, struct audit, unsaved);
    json_t *record = json_pack("{sO* so so ss}", "facts", facts_value(&audit->facts), "input",
                               json_sprintf("%016" PRIx64, audit->facts.input_hash), "observed_at",
                               json_time(audit_facts_received(audit).wall_ms), "conclusive",
                               status_names[audit->conclusive]);
    if (audit->expiry != EXPIRY_NONE)
        json_put_flag(record, "expired", audit->expiry == EXPIRY_PAST);
    if (facts_are_concealed(&audit->facts))
        json_put_flag(record, "concealed", true);
    if (audit->auto_fix.routine)
        json_put_flag(record, "routine", true);
    if (audit_trouble(audit)->failing)
        json_put_text(record, "failing", audit_trouble(audit)->failing);
    char *key = audit_key(audit, FACTS_NAME);
    batch_put(batch, record, "%s", key);
    free(key);
}

/* `sent_hash` counts only if they are concealed. */
static void set_facts(struct core *core, struct audit *audit, json_t *value, bool concealed,
                      uint64_t sent_hash)
{
    uint64_t hash = value ? json_hash(value) : 0;
    const struct new_facts seen = {value, hash, concealed ? sent_hash : hash, concealed};
    facts_set(&audit->facts, &core->facts_pool, seen, &audit->check->usual_facts);
}

static void set_concealed(struct core *core, struct audit *audit, json_t *plain, uint64_t sent_hash)
{
    json_t *concealed = conceal_digests(plain, binding_key(audit->binding));
    set_facts(core, audit, concealed, true, sent_hash);
    json_decref(concealed);
}

void audit_set_facts(struct core *core, struct audit *audit, json_t *value)
{
    if (value && binding_key(audit->binding))
        set_concealed(core, audit, value, json_hash(value));
    else
        set_facts(core, audit, value, false, 0);
}

bool audit_conceal_facts(struct core *core, struct audit *audit)
{
    const struct facts *facts = &audit->facts;
    if (!binding_key(audit->binding) || !facts->seen || facts_are_concealed(facts))
        return false;
    set_concealed(core, audit, facts_value(facts), facts_sent_hash(facts));
    return true;
}

void audit_load(struct core *core, struct audit *audit, json_t *record)
{
    struct error ignored;
    struct facts *facts = &audit->facts;
    json_t *value = json_object_get(record, "facts");
    if (!value || (json_is_object(value) && facts_budget_check(audit, value, &ignored) == 0))
        set_facts(core, audit, value, json_get_flag(record, "concealed"), 0);
    else /* Drop the bad facts from the store too. The verdict stands. */
        backlog_add(&core->backlog, &audit->unsaved);
    if (audit_conceal_facts(core, audit))
        backlog_add(&core->backlog, &audit->unsaved);
    facts->input_hash = strtoull(json_get_text_or(record, "input", "0"), NULL, 16);
    time_parse(json_get_text_or(record, "observed_at", ""), &facts->received.wall_ms, &ignored);
    certificate_recall_date(audit);

    int conclusive = text_find(status_names, json_get_text(record, "conclusive"));
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED) {
        /* A crash left the verdict behind. It must not return once the subcloud is managed. */
        if (conclusive != STATUS_UNKNOWN || json_get_text(record, "failing"))
            backlog_add(&core->backlog, &audit->unsaved);
        return;
    }
    audit->conclusive = conclusive < 0 ? STATUS_UNKNOWN : (enum status)conclusive;
    audit->auto_fix.routine = json_get_flag(record, "routine");
    trouble_set_failing(audit, json_get_text(record, "failing"));
    if (json_object_get(record, "expired"))
        audit->expiry = json_get_flag(record, "expired") ? EXPIRY_PAST : EXPIRY_SOON;
}
