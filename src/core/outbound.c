#include "core/outbound.h"

#include "core/audit/schedule.h"
#include "core/audit/secrets.h"
#include "core/health/advance.h"
#include "core/health/poll.h"
#include "core/health/recovery.h"
#include "core/model/state.h"
#include "core/rollout/step.h"
#include "core/rollout/target.h"
#include "core/spec/starlingx.h"

static struct audit *find_audit(const struct core *core, const char *name, const char *check)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    return subcloud ? index_find(&subcloud->target.audits, check) : NULL;
}

void outbound_probe_result(struct core *core, const char *subcloud,
                           const struct probe_result *result, struct instant now)
{
    core_advance(core, now);
    struct audit *audit = find_audit(core, subcloud, result->check);
    if (audit)
        audit_take_result(core, audit, result);
}

bool outbound_probe_reached_stage(struct core *core, const char *subcloud, const char *check,
                                  uint64_t request, enum probe_stage stage, struct instant now)
{
    core_advance(core, now);
    struct audit *audit = find_audit(core, subcloud, check);
    if (!audit || audit->pending.request != request)
        return false;
    audit_set_probe_stage(core, audit, stage);
    return true;
}

/* The subcloud, if this is the poll that it waits for. */
static struct subcloud *find_polling(const struct core *core, const char *name, uint64_t request)
{
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    return request && subcloud && subcloud->poll && subcloud->poll->request == request ? subcloud
                                                                                       : NULL;
}

void poll_answered(struct core *core, const char *name, const struct probe_result *result,
                   struct instant now)
{
    core_advance(core, now);
    struct subcloud *subcloud = find_polling(core, name, result->request);
    if (subcloud)
        poll_take_result(core, subcloud, result);
}

bool poll_reached_stage(struct core *core, const char *name, uint64_t request,
                        enum probe_stage stage, struct instant now)
{
    core_advance(core, now);
    struct subcloud *subcloud = find_polling(core, name, request);
    if (subcloud)
        poll_set_stage(core, subcloud, stage);
    return subcloud != NULL;
}

int poll_check_login(struct core *core, const char *name, struct instant now, struct error *err)
{
    core_advance(core, now);
    const struct subcloud *subcloud = fleet_subcloud(&core->fleet, name, err);
    return subcloud ? poll_refuse_if_banned(core, subcloud, err) : -1;
}

void poll_denied(struct core *core, const char *name, struct instant now, struct error *err)
{
    core_advance(core, now);
    if (fleet_subcloud(&core->fleet, name, err))
        poll_take_denial(core, index_find(&core->fleet.subclouds, name), err);
}

json_t *poll_login_details(const struct core *core, const struct subcloud *subcloud,
                           struct error *err)
{
    const struct entry *secret = subcloud_login_secret(core, subcloud, err);
    if (!secret)
        return NULL;
    json_t *details = json_copy(subcloud->spec.json);
    json_put_text(details, "name", subcloud->name);
    json_object_set(details, "secret", json_object_get(secret->body, "value"));
    const char *issuer = starlingx_issuer(&subcloud->spec);
    if (issuer && (secret = index_find(&core->fleet.secrets, issuer)))
        json_object_set(details, "issuer_secret", json_object_get(secret->body, "value"));
    return details;
}

static struct step *find_fixing(const struct core *core, const char *name, const char *fix_id)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    return subcloud && subcloud_is_polled(subcloud) ? target_fixing_step(&subcloud->target, fix_id)
                                                    : NULL;
}

void polled_fix_result(struct core *core, const char *subcloud, const struct fix_result *result,
                       struct instant now)
{
    core_advance(core, now);
    struct step *step = find_fixing(core, subcloud, result->id);
    if (step)
        step_take_result(core, step, result);
}

void polled_fix_progress(struct core *core, const char *subcloud, const char *fix_id,
                         const char *progress)
{
    struct step *step = find_fixing(core, subcloud, fix_id);
    if (step)
        step_take_progress(step, progress);
}

void recovery_finished(struct core *core, const char *entity, const char *problem,
                       struct instant now)
{
    core_advance(core, now);
    recovery_note_end(core, entity, problem);
}
