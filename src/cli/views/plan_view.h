/* The dry run of a rollout, for people. */
#ifndef CLI_VIEWS_PLAN_VIEW_H
#define CLI_VIEWS_PLAN_VIEW_H
#include "base/json.h"

/* `command` starts the plan. It is NULL if the controller is too old to give plans an id. */
void plan_print(json_t *preview, const char *command);

void plan_print_undo(json_t *preview);
#endif
