/* The records under meta/, which are about the controller itself. */
#ifndef CORE_APPLY_META_H
#define CORE_APPLY_META_H
#include "core/record/backlog.h"

struct core;

bool meta_is_known(const char *key);
void meta_apply(struct core *core, const char *key, json_t *body);

/* Makes the record CONTROLLER_KEY. */
void meta_save(struct unsaved *unsaved, struct batch *batch);
#endif
