#include "core/audit/audit_record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/audit/certificate.h"
#include "core/audit/facts_budget.h"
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
    json_t *record = json_pack("{sO* so so ss}", "facts", audit->facts.value, "input",
                               json_sprintf("%016" PRIx64, audit->facts.input_hash), "observed_at",
                               json_time(audit->facts.received_wall_ms), "conclusive",
                               status_names[audit->conclusive]);
    if (audit->certificate.expiry != EXPIRY_NONE)
        json_put_flag(record, "expired", audit->certificate.expiry == EXPIRY_PAST);
    if (audit->facts.concealed)
        json_put_flag(record, "concealed", true);
    if (audit->auto_fix.routine)
        json_put_flag(record, "routine", true);
    if (audit->failing)
        json_put_text(record, "failing", audit->failing);
    char *key = audit_key(audit, FACTS_NAME);
    batch_put(batch, record, "%s", key);
    free(key);
}

void audit_set_facts(struct core *core, struct facts *facts, json_t *value)
{
    if (value == facts->value)
        return;
    uint64_t hash = value ? json_hash(value) : 0;
    json_t *shared = value ? facts_pool_share(&core->facts_pool, value, hash) : NULL;
    facts_pool_release(&core->facts_pool, facts->value, facts->hash);
    facts->value = shared;
    facts->hash = hash;
}

bool audit_conceal_facts(struct core *core, struct audit *audit)
{
    struct facts *facts = &audit->facts;
    if (!audit->binding->key || !facts->value || facts->concealed)
        return false;
    json_t *concealed = conceal_digests(facts->value, audit->binding->key);
    audit_set_facts(core, facts, concealed);
    json_decref(concealed);
    facts->concealed = true;
    return true;
}

void audit_load(struct core *core, struct audit *audit, json_t *record)
{
    struct error ignored;
    struct facts *facts = &audit->facts;
    json_t *value = json_object_get(record, "facts");
    if (!value || (json_is_object(value) && facts_budget_charge(audit, value, &ignored) == 0))
        audit_set_facts(core, facts, value);
    else /* Drop the bad facts from the store too. The verdict stands. */
        backlog_add(&core->backlog, &audit->unsaved);
    facts->concealed = json_get_flag(record, "concealed");
    facts->sent_hash = facts->concealed ? 0 : facts->hash;
    if (audit_conceal_facts(core, audit))
        backlog_add(&core->backlog, &audit->unsaved);
    facts->input_hash = strtoull(json_get_text_or(record, "input", "0"), NULL, 16);
    time_parse(json_get_text_or(record, "observed_at", ""), &facts->received_wall_ms, &ignored);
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
    xstrset(&audit->failing, json_get_text(record, "failing"));
    if (json_object_get(record, "expired"))
        audit->certificate.expiry = json_get_flag(record, "expired") ? EXPIRY_PAST : EXPIRY_SOON;
}
