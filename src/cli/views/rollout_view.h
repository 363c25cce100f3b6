/* Rollouts and their steps, for people. Each takes what the API gave. */
#ifndef CLI_VIEWS_ROLLOUT_VIEW_H
#define CLI_VIEWS_ROLLOUT_VIEW_H
#include "base/json.h"

/* Whether it has a policy or any key of one that paces or undoes, or takes part in an undo. */
bool rollout_uses_policy(const json_t *rollout);

void rollout_print_list(const json_t *rollouts);

/* The replies to `rollout start` or `rollout undo`, and to `rollout abort --all`. */
void rollout_print_started(json_t *reply);
void rollout_print_aborted(json_t *reply);

/* The hosts that an undo must leave as they are, if there are any. Accepts NULL. */
void rollout_print_lacking(const json_t *lacking);

/* Its state, its counts and what it waits for. */
void rollout_print_state(json_t *rollout);

/* What it was started with, and when. */
void rollout_print_options(json_t *rollout);

/* A table of the steps, then the output of those that failed. */
void rollout_print_steps(const json_t *steps);

/* The end of a failed fix's output, if the step has any. */
void rollout_print_output(const json_t *step);

/* "3 complete, 1 running": the states that occur. The caller frees it. */
char *rollout_counts_text(const json_t *rollout);
#endif
