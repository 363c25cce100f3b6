/* Plans that change hosts. */
#ifndef CORE_PLAN_HOST_H
#define CORE_PLAN_HOST_H
#include "core/record/change.h"

/* `patch` is a merge patch of `address`, `labels`, `vars` and `admin` ("locked" or "unlocked"). */
int plan_host_update(const struct core *core, const char *subcloud, const char *name, json_t *patch,
                     struct change *change, struct error *err);
int plan_host_delete(const struct core *core, const char *subcloud, const char *name,
                     struct change *change, struct error *err);

/* Declare hosts ahead of their agents: {NAME: {address, labels}}. The subcloud is created if need
 * be. A host that exists keeps its key, and its labels that are not named. Spellings of one name
 * are one host (model/host_spelling.h). `subcloud` and `hosts` are borrowed until it is freed. */
struct host_import *host_import_new(const struct core *core, const char *subcloud, json_t *hosts);

/* Plan a slice, and return PLAN_UNFINISHED if there is more. At the end, *report is as for
 * plan_fleet_file(), with the section "hosts". */
int host_import_advance(struct host_import *import, struct change *change, json_t **report,
                        struct error *err);
void host_import_free(struct host_import *import);
#endif
