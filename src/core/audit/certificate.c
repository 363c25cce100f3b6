#include "core/audit/certificate.h"

#include "core/audit/status.h"
#include "core/model/state.h"

bool certificate_expires_offline(const struct audit *audit)
{
    const struct certificate_traits *traits = binding_kind(audit->binding)->certificate;
    return traits && traits->expires_offline;
}

static struct instant rival_now(const struct core *core)
{
    return (struct instant){core->now.mono_ms, core->now.wall_ms + wall_clock_rival_skew_ms(core)};
}

/* The verdict by the rival time, if our clock is not trusted and the facts hold a date. */
static bool judge_by_rival(const struct core *core, const struct audit *audit,
                           struct verdict *theirs)
{
    if (wall_clock_is_trusted(core) || !binding_spec(audit->binding) ||
        !facts_bear_on(audit, audit->binding))
        return false;
    binding_judge(audit->binding, &audit->facts, rival_now(core).wall_ms, theirs);
    return theirs->certificate.expires_wall_ms != 0;
}

static bool differs_by_our_clock(const struct core *core, const struct audit *audit,
                                 const struct verdict *theirs)
{
    struct verdict ours;
    binding_judge(audit->binding, &audit->facts, core->now.wall_ms, &ours);
    return ours.certificate.expiry != theirs->certificate.expiry ||
           !text_equal(ours.reason, theirs->reason);
}

void certificate_weigh_clock(const struct core *core, struct audit *audit,
                             struct rival_verdict *rival)
{
    rival->exists = judge_by_rival(core, audit, &rival->verdict);
    audit->awaits_clock = rival->exists && differs_by_our_clock(core, audit, &rival->verdict);
}

static void look_again_when_it_turns(struct audit *audit, const struct verdict *verdict,
                                     struct instant now)
{
    audit->status_holds_until_ms =
        min_ms(audit->status_holds_until_ms, verdict_holds_until_ms(verdict, now));
}

/* Go by the last known facts, and raise no alarm that the rival time would not. */
static void age_offline(const struct core *core, struct audit *audit,
                        const struct rival_verdict *rival)
{
    struct verdict ours;
    binding_judge(audit->binding, &audit->facts, core->now.wall_ms, &ours);
    enum expiry worst = rival->exists ? rival->verdict.certificate.expiry : EXPIRY_PAST;
    audit->expiry = ours.certificate.expiry < worst ? ours.certificate.expiry : worst;
    look_again_when_it_turns(audit, &ours, core->now);
}

void certificate_follow_status(const struct core *core, struct audit *audit, enum cause cause,
                               const struct verdict *verdict, const struct rival_verdict *rival)
{
    bool has_facts = facts_bear_on(audit, audit->binding);
    if (cause == CAUSE_JUDGED || cause == CAUSE_UNCONFIRMED)
        audit->expires_wall_ms = verdict->certificate.expires_wall_ms;
    else if (!has_facts)
        audit->expires_wall_ms = 0;

    if (audit->status != STATUS_UNKNOWN)
        audit->expiry = verdict->certificate.expiry;
    else if (cause == CAUSE_OFFLINE && has_facts && certificate_expires_offline(audit))
        age_offline(core, audit, rival);

    if (rival->exists)
        look_again_when_it_turns(audit, &rival->verdict, rival_now(core));
}

void certificate_recall_date(struct audit *audit)
{
    struct verdict verdict = {0};
    if (binding_spec(audit->binding) && facts_bear_on(audit, audit->binding))
        binding_judge(audit->binding, &audit->facts, audit_facts_received(audit).wall_ms, &verdict);
    audit->expires_wall_ms = verdict.certificate.expires_wall_ms;
}
