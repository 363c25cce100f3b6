/* The desired state that the rules go by. It is read from the fake store, without the core's help,
 * whenever the core moves to a new revision; the core must then hold exactly the same. */
#ifndef SIM_DECLARED_H
#define SIM_DECLARED_H
#include "core/core.h"
#include "world/operator.h"

/* Periods of silence. No scenario changes these defaults. */
#define DEGRADE_AFTER 6
#define FAIL_AFTER 10

struct declared {
    bool loaded; /* In this run of the controller. */
    uint64_t revision;
    int64_t changed_ms; /* When a host last came or went. */
    struct wish wishes[SUBJECT_COUNT];
    bool suppressed[ALARM_CODE_COUNT];
};

struct declared_site {
    const struct subcloud *subcloud; /* The core's; NULL if it was deleted. */
    bool audited, fixable;
    struct rhythm rhythm;
    int64_t rhythm_ms; /* When the period or the networks last changed. */
};

struct declared_host {
    struct host *host; /* The core's; NULL if it was deleted. */
    int64_t joined_ms;
    bool locked, worker;
    int version; /* Its label, or 0. */
};

void declared_load(struct world *world);

/* The version that the check wants on this host; 0 if it names a label that the host lacks. */
int declared_version(const struct world *world, const struct machine *host, enum subject subject);
#endif
