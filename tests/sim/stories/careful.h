/* The setting of the stories about policies: a fleet with a gate, and a file that is to change. */
#ifndef SIM_CAREFUL_H
#define SIM_CAREFUL_H
#include "stories/story.h"

#define FIX_MS SECOND_MS
#define SOAK_MS (20 * SECOND_MS)
#define LEASE_MS (30 * SECOND_MS)
#define HOOKS "'before': ['drain'], 'after': ['undrain']"
#define GOOD 2 /* A version that does no harm. */

/* The policy has one host in its first wave, the gate, SOAK_MS, LEASE_MS and `undo`, and room for
 * ten at once. `overrides` is the text of a JSON object; with ' for ". Returns the first host. */
struct machine *careful_open(struct world *world, size_t sites, size_t hosts,
                             const char *overrides);

/* Such a text, parsed. */
json_t *careful_json(const char *text);

/* Declare the file at that version, and roll it out under the policy. */
void careful_roll_out(struct world *world, int version);

/* Start a rollout under the policy. */
void careful_start(struct world *world, const char *options);

/* Steer the newest rollout. */
void careful_steer(struct world *world, const char *verb);

/* How many hosts have the file at that version. */
size_t hosts_with(const struct world *world, int version);

/* Run until a host has been sent something, and return the first such. */
struct machine *await_touched(struct world *world);

/* Whether it has run just these fixes, as "before motd after". */
bool has_run(const struct machine *host, const char *history);
#endif
