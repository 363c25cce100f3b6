/* A saved step: what the fixes of one step of a rollout replaced, kept so that it can be undone.
 *
 * It is the folder STATE/saved/ID, which only the agent's user can enter. Kinds keep their copies
 * there under names of their own choosing. The file `step` has two lines of JSON:
 *   status   an object, padded to one sector. It is overwritten in place, so that an undo can
 *            record its progress on a full disk.
 *   entries  a list, in the order of saving. Each is an object with "kind", the row of
 *            probes/table.c that undoes it, and whatever else that kind needs.
 * A folder without that file is a step that has saved nothing.
 *
 * Fixes add to a step through saving.h, and probes/undo.h undoes one. */
#ifndef PROBES_SAVED_STEP_H
#define PROBES_SAVED_STEP_H
#include "base/json.h"

#define SAVED_STEP_ID_LENGTH 32

struct saved_step {
    char *folder;
    int lock; /* On the folder. A step that is open does not expire. */
    json_t *status, *entries;
};

bool saved_step_id_is_valid(const char *id);

/* The folder that holds all saved steps. The caller frees the path. */
NEVER_NULL char *saved_steps_folder(const char *state);

/* A step that was never begun, or has expired, is ERROR_NOT_FOUND unless `create` is set. */
struct saved_step *saved_step_open(const char *state, const char *id, bool create,
                                   struct error *err);

/* The step whose status has this text under `key`, or NULL. */
struct saved_step *saved_step_open_by_status(const char *state, const char *key, const char *text);

void saved_step_close(struct saved_step *step);

/* The path of a copy, for the caller to free. */
NEVER_NULL char *saved_step_path(const struct saved_step *step, const char *name);

/* The first entry of a kind, borrowed, or NULL. With `key`, it must also have that text there. */
json_t *saved_step_find(const struct saved_step *step, const char *kind, const char *key,
                        const char *text);

/* Store the status and the entries, durably and in one step. */
int saved_step_write(struct saved_step *step, struct error *err);

/* Store the status alone, durably. This needs no room once the step has been written. */
int saved_step_write_status(struct saved_step *step, struct error *err);

/* Put a sentence in the status, cut to a length that leaves room for the rest. */
void saved_step_put_reason(struct saved_step *step, const char *key, const char *reason);

/* Delete the copies. The status and the entries stay. */
void saved_step_drop_copies(const struct saved_step *step);
#endif
