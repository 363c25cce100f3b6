/* Bad changes. Certain versions harm every machine that has them, for as long as it does. */
#ifndef SIM_FLAW_H
#define SIM_FLAW_H
#include "base/duration.h"
#include "world/subject.h"

struct machine;
struct world;

/* The thing that a flaw breaks. Its own versions have none. */
#define GATE KUBE

#define FLAW_SHOWS_AFTER_MS (8 * SECOND_MS)

enum flaw {
    FLAW_NONE,
    FLAW_CLOSES_GATE,
    FLAW_CLOSES_GATE_LATER, /* FLAW_SHOWS_AFTER_MS after it is installed. */
    FLAW_CUTS_LINK,
    FLAW_BLOCKS_DIALS, /* As a firewall that spares the connections that are open. */
};
#define FLAW_COUNT 5

/* Versions up to this one are good. Each flaw has one of the next. */
#define GOOD_VERSION_MAX 4
#define VERSION_WITH(flaw) (GOOD_VERSION_MAX + (int)(flaw))

enum flaw flaw_of(const struct world *world, enum subject subject, int version);

/* Whether one of the machine's things has the flaw, and it shows by now. */
bool machine_suffers(const struct world *world, const struct machine *machine, enum flaw flaw);

/* Cut or open the machine's paths, as its things now call for. */
void flaws_follow(struct world *world, struct machine *machine);

/* From now on no version does any harm. */
void flaws_mend(struct world *world);
#endif
