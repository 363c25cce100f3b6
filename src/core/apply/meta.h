/* The records under meta/, which are about the controller itself. */
#ifndef CORE_APPLY_META_H
#define CORE_APPLY_META_H
#include "core/record/backlog.h"

struct core;

/* Whether this release knows the key. */
bool meta_is_known(const char *key);

void meta_apply(struct core *core, const char *key, json_t *body);

/* Add the record CONTROLLER_KEY to the batch. This is the `save` of the core's struct unsaved. */
void meta_save(struct unsaved *unsaved, struct batch *batch);
#endif
