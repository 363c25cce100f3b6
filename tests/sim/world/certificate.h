/* Each machine's service certificate, and the adapter that signs it. */
#ifndef SIM_CERTIFICATE_H
#define SIM_CERTIFICATE_H
#include "base/duration.h"
#include "base/json.h"

#define CERTIFICATE_LIFETIME_MS (6 * MINUTE_MS)

struct machine;
struct world;

struct certificate {
    int64_t signed_wall_ms; /* By the controller's clock; 0 if the machine has none. */
    size_t issues;
};

/* The check as a fleet file has it, and what the real probe would report. */
json_t *certificate_check(void);
json_t *certificate_facts(const struct certificate *certificate);

/* The machine's fix asks the controller for a new one. Returns whether it got it. */
bool certificate_renew(struct world *world, struct machine *machine, const char *fix_id);

/* By the true time. */
bool certificate_is_valid(const struct world *world, const struct certificate *certificate);
#endif
