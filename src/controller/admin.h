/* The user `admin`, whose token the data folder holds in admin.token and client.yaml. */
#ifndef CONTROLLER_ADMIN_H
#define CONTROLLER_ADMIN_H
#include "base/digest.h"
#include "controller/data_folder.h"
#include "core/core.h"

/* Must last until `finished`, or until the core is freed. */
struct admin_reset {
    struct write write;
    struct digest token_sha256;
    bool finished;
    bool failed; /* With `err`. */
    struct error err;
};

/* Save a new token in the folder, then ask the core to make it admin's. In that order no crash
 * leaves a user whose token is written nowhere. */
int admin_reset_begin(struct admin_reset *reset, struct core *core,
                      const struct data_folder *folder, struct error *err);

/* Whether admin.token holds a token that works. If so, client.yaml is written again should it be
 * missing, or the folder have moved. */
bool admin_refresh_files(const struct core *core, const struct data_folder *folder);
#endif
