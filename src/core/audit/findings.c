#include "core/audit/findings.h"

#include <stdlib.h>

#include "core/audit/certificate.h"
#include "core/model/dirty.h"
#include "core/model/state.h"

unsigned audit_symptoms(const struct audit *audit)
{
    if (audit->subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return 0;
    enum expiry expiry = audit->expiry;
    bool fails = binding_error(audit->binding) || audit_trouble(audit)->failing;
    bool drifts = audit->conclusive == STATUS_OUT_OF_SYNC && !audit->auto_fix.routine;
    bool ages = expiry != EXPIRY_NONE && (drifts || certificate_expires_offline(audit));
    return (unsigned)fails << SYMPTOM_FAILING | (unsigned)drifts << SYMPTOM_DRIFT |
           (unsigned)(ages && expiry == EXPIRY_SOON) << SYMPTOM_EXPIRING |
           (unsigned)(ages && expiry == EXPIRY_PAST) << SYMPTOM_EXPIRED;
}

struct finding *finding_for(struct subcloud *subcloud, const char *check)
{
    struct finding *finding = index_find(&subcloud->health.findings, check);
    if (!finding) {
        finding = NEW(struct finding);
        finding->name = xstrdup(check);
        finding->subcloud = subcloud;
        index_add(&subcloud->health.findings, finding);
    }
    return finding;
}

void finding_free(struct core *core, struct finding *finding)
{
    index_set(&finding->subcloud->health.findings, finding, false);
    for (size_t i = 0; i < SYMPTOM_COUNT; i++)
        index_fini(&finding->hosts[i]);
    index_fini(&finding->alarms);
    list_remove(&finding->dirty_alarms_link);
    backlog_remove(&core->backlog, &finding->unsaved);
    free(finding->name);
    free(finding);
}

const struct audit *finding_first_audit(const struct finding *finding, enum symptom symptom)
{
    if (finding->own_symptoms & 1U << symptom)
        return index_find(&finding->subcloud->target.audits, finding->name);
    if (finding->hosts[symptom].count == 0)
        return NULL;
    const struct host *host = index_at(&finding->hosts[symptom], 0);
    return index_find(&host->target.audits, finding->name);
}

static void file_under_host(struct core *core, struct audit *audit, bool drifts)
{
    struct host_health *health = &audit->host->health;
    bool degrades = drifts && audit->check->spec.degrade;
    bool enforced = drifts && audit->check->spec.enforce;
    bool moved = index_set(&health->degrading, audit, degrades);
    moved |= index_set(&health->enforced, audit, enforced);
    if (moved || degrades || enforced)
        mark_host_dirty(core, audit->host);
}

static void file_audit(struct core *core, struct audit *audit, unsigned symptoms)
{
    struct subcloud *subcloud = audit->subcloud;
    struct finding *finding = symptoms ? finding_for(subcloud, audit->name)
                                       : index_find(&subcloud->health.findings, audit->name);
    if (!finding)
        return;
    mark_finding_dirty(core, finding);
    if (!audit->host) {
        finding->own_symptoms = symptoms;
        return;
    }
    for (size_t i = 0; i < SYMPTOM_COUNT; i++)
        index_set(&finding->hosts[i], audit->host, symptoms & 1U << i);
    file_under_host(core, audit, symptoms & 1U << SYMPTOM_DRIFT);
}

void findings_follow_audit(struct core *core, struct audit *audit)
{
    file_audit(core, audit, audit_symptoms(audit));
}

void findings_forget_audit(struct core *core, struct audit *audit)
{
    file_audit(core, audit, 0);
}

void findings_follow_step(struct core *core, const struct target *target)
{
    if (target->host) {
        mark_alarms_dirty(core, target);
        return;
    }
    INDEX_FOREACH(struct finding, finding, &target->subcloud->health.findings) {
        if (finding->own_symptoms)
            mark_finding_dirty(core, finding);
    }
}
