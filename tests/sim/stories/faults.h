/* What may happen in a random run: faults, and all that an operator may do. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H
#include "stories/story.h"

#define PICK(world, array) ((array)[world_between((world), 0, (int64_t)ARRAY_LEN(array) - 1)])

/* Each includes those before it. */
enum fault_range {
    FAULTS_OF_HEARTBEATS,
    FAULTS_OF_THE_FLEET,
    FAULTS_OF_SPECS, /* Checks and policies change, and rollouts of any kind are started. */
};

void strike_often(struct world *world, enum fault_range range, int64_t strikes, int64_t gap_max_ms);

/* Two of the faults. */
void start_any_rollout(struct world *world);
void change_fixer(struct world *world);

struct machine *any_host(struct world *world);
int64_t any_duration_ms(struct world *world, int64_t longest_ms);
struct rhythm any_rhythm(struct world *world);

/* It has waves, and the gate that flaws close. Any soak is long enough for a flaw to show. */
json_t *any_policy(struct world *world);
#endif
