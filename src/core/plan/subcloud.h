/* Plans that change one subcloud. */
#ifndef CORE_PLAN_SUBCLOUD_H
#define CORE_PLAN_SUBCLOUD_H
#include "core/record/change.h"

/* `written` has a subcloud's keys from the fleet file. */
int plan_subcloud_add(const struct core *core, const char *name, json_t *written,
                      struct change *change, struct error *err);

/* `patch` is an RFC 7396 merge patch: null removes a key or a label. */
int plan_subcloud_update(const struct core *core, const char *name, json_t *patch,
                         struct change *change, struct error *err);
int plan_subcloud_delete(const struct core *core, const char *name, struct change *change,
                         struct error *err);

/* Describe a change as "VERB subcloud S" or, unless `host` is NULL, "VERB host S/H". */
void change_describe_target(struct change *change, const char *type, const char *subcloud,
                            const char *host, const char *verb);

/* Refuse a merge patch (RFC 7396) that is not an object. */
int merge_patch_check(json_t *patch, struct error *err);

/* A new object: `base` with the patch merged in. Neither argument is changed. */
json_t *merge_patch_apply(json_t *base, json_t *patch);
#endif
