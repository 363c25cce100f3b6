/* The user `admin`, whose token the data folder holds in admin.token and client.yaml. */
#ifndef CONTROLLER_SETUP_ADMIN_TOKEN_H
#define CONTROLLER_SETUP_ADMIN_TOKEN_H
#include "controller/setup/data_folder.h"
#include "core/core.h"

int admin_token_save(const struct data_folder *folder, const char *token, struct error *err);

/* Save a new token in the folder, and plan the change that makes it admin's. In that order no crash
 * leaves a user whose token is written nowhere. */
int admin_token_plan_reset(const struct core *core, const struct data_folder *folder,
                           struct change *change, struct error *err);

/* Whether admin.token holds a token that works. If so, client.yaml is written again should it be
 * missing, or the folder have moved. */
bool admin_token_refresh(const struct core *core, const struct data_folder *folder);
#endif
