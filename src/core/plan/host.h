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
 * are one host (model/host_spelling.h). *report is as for plan_fleet_file(), with the section
 * "hosts". */
int plan_hosts_declare(const struct core *core, const char *subcloud, json_t *hosts,
                       struct change *change, json_t **report, struct error *err);
#endif
