/* The truth: sites, their machines and what is on them, whatever the controller believes. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H
#include "rules/declared.h"
#include "rules/witness.h"
#include "world/agent.h"
#include "world/certificate.h"
#include "world/fixer.h"
#include "world/flaw.h"
#include "world/lease.h"

enum manner { PROBE_WORKS, PROBE_FAILS, PROBE_NEVER_ANSWERS };

struct thing {
    int versions[PLACE_COUNT];
    int64_t installed_ms[PLACE_COUNT];
    unsigned has_lost; /* A bit for each version that it has had, and that was replaced. */
    enum manner manner;
    int64_t takes_ms;
};

/* In world.sites. Named s00001... */
struct site {
    char *name;
    struct index machines; /* Named h001...; without clones. */
    struct declared_site declared;
    int64_t dark_ms;        /* When an alarm last called all of it silent. */
    int64_t dark_period_ms; /* The shortest heartbeat period under that alarm; else 0. */
};

/* In world.machines. */
struct machine {
    char *name;
    char *title; /* "s00001/h001"; it also serves as its key. */
    size_t number;
    struct site *site;
    struct machine *original; /* Itself, unless it is a clone. */

    uint64_t boots;
    int64_t clock_ahead_ms;
    struct thing things[CHECK_COUNT];
    struct certificate certificate;
    struct wiring wiring;
    struct agent agent;
    struct fixer fixer;
    struct index saved_steps;
    struct lease lease;
    struct timer boot; /* Set during a reboot. */
    bool asks_for_reboot;
    bool drained;
    struct phrase drained_by; /* The id of that fix. */
    bool was_harmed;          /* A fix has given it a flaw, at some time. */

    /* Someone took a bad change back in the moment between the last audit and `keep`, which no
     * controller can notice. */
    bool kept_what_it_had_lost;

    /* Of the host, so unused in a clone. */
    struct declared_host declared;
    struct witness witness;
    bool was_cloned; /* So what the controller hears of it may be true of another machine. */
    int64_t proven_ms[SUBJECT_COUNT]; /* When the last audit that matched was asked for. */
};

/* A new site whose machines have joined but are switched off. All things are at version 1. */
struct site *site_build(struct world *world, size_t machine_count);

/* One more machine, which has yet to join. */
struct machine *site_add_machine(struct world *world, struct site *site);

struct machine *machine_clone(struct world *world, struct machine *original);
void machines_free(struct world *world);

void machine_power_on(struct world *world, struct machine *machine);
void machine_power_off(struct world *world, struct machine *machine);
void machine_reboot(struct world *world, struct machine *machine);
void machine_restart_agent(struct world *world, struct machine *machine);
void machine_upgrade_agent(struct world *world, struct machine *machine);

/* Switch it off for good, even in the middle of a reboot. */
void machine_retire(struct world *world, struct machine *machine);

void machine_set_clock(struct world *world, struct machine *machine, int64_t ahead_ms);
void machine_install(struct world *world, struct machine *machine, enum subject subject, int place,
                     int version);

/* Set all three of its paths. */
void machine_set_weather(struct world *world, struct machine *machine, struct weather weather);

/* Whether its agent runs and its paths are good. */
bool machine_is_well(const struct machine *machine);
#endif
