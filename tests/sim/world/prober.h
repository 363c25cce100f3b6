/* The fake agent's probes. Its table of requests, and so its rounds and notes, are the real ones.
 */
#ifndef SIM_PROBER_H
#define SIM_PROBER_H
#include "link/conversation/probe_requests.h"
#include "world/network.h"

/* One check's probe. It looks when it starts, so a slow one brings old news. */
struct job {
    struct machine *machine;
    struct timer timer;
    struct look running, last; /* `last` has ended. */
    json_t *facts;             /* What the running one saw, or else... */
    const char *error_class;   /* ...how it will fail. */
    bool watching;

    /* A result that waits on a slow line, while notes pass it and a later one may replace it. */
    struct message unsent;
    struct timer sending;
};

struct prober {
    struct world *world;
    struct probe_requests requests;
    struct timer timer;
    int64_t sending_ms; /* How long facts take to leave, besides any delay of the weather. */
    bool watches_all;   /* Otherwise it watches only the file. */
    struct job jobs[CHECK_COUNT];
};

void prober_init(struct world *world, struct machine *machine);
void prober_fini(struct prober *prober);

void prober_take_probe(struct machine *machine, const struct message *probe);
void prober_forget(struct prober *prober, enum subject subject);
void prober_forget_all(struct prober *prober);

/* Something on the machine has changed, which its agent may be watching. */
void prober_notice(struct prober *prober, enum subject subject);
#endif
