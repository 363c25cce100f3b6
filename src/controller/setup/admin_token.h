/* The token of the user `admin`, which the data folder has in admin.token and client.yaml. */
#ifndef CONTROLLER_SETUP_ADMIN_TOKEN_H
#define CONTROLLER_SETUP_ADMIN_TOKEN_H
#include "controller/setup/data_folder.h"
#include "core/core.h"

int admin_token_save(const struct data_folder *folder, const char *token, struct error *err);

/* Save a new token in the folder, and plan the change that makes it admin's. In that order no crash
 * leaves a user whose token is written nowhere. */
int admin_token_plan_reset(const struct core *core, const struct data_folder *folder,
                           struct change *change, struct error *err);

/* Returns whether admin.token has a token that works. If so, client.yaml is written again in case
 * it is missing or the folder has moved. */
bool admin_token_refresh(const struct core *core, const struct data_folder *folder);
#endif
