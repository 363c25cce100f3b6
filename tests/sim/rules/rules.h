/* The invariants. Each is worked out anew from the store, the witnesses and the truth, and ends the
 * run if the core disagrees. */
#ifndef SIM_RULES_H
#define SIM_RULES_H
#include "world/world.h"

/* After each step, and each answer to the operator. `at_rest`: the core has no work left over. */
void rules_check(struct world *world, bool at_rest);

void rules_note_start(struct world *world);
void rules_note_end(struct world *world);

/* Any record has just been stored; NULL if it was deleted. */
void rules_note_stored(struct world *world, const char *key, json_t *record);

void rules_check_log_line(struct world *world, const char *line);
void rules_check_not_early(struct world *world, const struct machine *host,
                           const struct pair *pair);
void rules_recount_backlog(struct world *world);
void rules_recount_health(struct world *world, const struct subcloud *subcloud);
void rules_check_recovery(struct world *world, const char *subcloud, const char *name);
void rules_check_keep(struct world *world, const char *trial_id);
void rules_check_fix(struct world *world, struct machine *machine, enum subject subject,
                     json_t *fix);
void rules_check_signing(struct world *world, const struct machine *host);

/* What holds for every fix, whatever it is sent to. */
void rules_check_step(struct world *world, json_t *fix);

/* For the rules about rollouts. The first three are asked before a fix is sent. */

void rules_check_waves(struct world *world, const struct noted_step *own);
void rules_check_availability(struct world *world, const struct noted_step *own);
void rules_check_course(struct world *world, struct noted_step *step, const struct machine *machine,
                        const json_t *fix);

/* The rollout's record is about to be replaced with this one. */
void rules_check_rollout_record(struct world *world, const struct noted_rollout *rollout,
                                const json_t *record);

/* The step is about to be kept. */
void rules_check_evidence(struct world *world, const struct noted_step *step);

/* For rules.c. */

#define ALARM_BIT(code) (1U << (code))

/* The fleet's totals, as the rules count them. */
struct recount {
    struct totals totals;
    size_t checks[CHECK_COUNT][STATUS_COUNT];
    size_t pending, alarms;
    bool at_rest;
    bool eventful; /* The event log has grown. */
    unsigned own_alarms;
};

/* A bit for each code that is active. Those of hosts are in their witnesses. */
struct site_alarms {
    unsigned subcloud;
    unsigned checks[CHECK_COUNT];
};

void rules_check_audits(struct world *world, const struct site *site,
                        const struct site_alarms *alarms, struct recount *recount);
void rules_check_certificate(struct world *world, const struct machine *host,
                             const struct audit *audit, const struct recount *recount);
void rules_check_steps(struct world *world); /* When all is stored. */
void rules_check_clock(struct world *world, const struct recount *recount);
void rules_check_polled(struct world *world, const struct polled_site *site,
                        const struct subcloud *subcloud, struct recount *recount);
void rules_check_health(struct world *world, struct site *site, const struct site_alarms *alarms,
                        struct recount *recount);

/* marks.c: at rest, a look at every step changes nothing. */
void rules_check_marks(struct world *world);
#endif
