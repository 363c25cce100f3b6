/* How a fix saves what it replaces, in its step (step.h). Before it touches a thing, it does
 *
 *     if (saving_is_wanted(saving) && secure(saving, err) < 0 &&
 *         saving_fall_short(saving, err) < 0)
 *         return -1;
 *
 * where its own secure() claims room, writes and syncs its copies in the step's folder, and adds an
 * entry. A transaction (fs/transaction.h) does this by itself for files. */
#ifndef PROBES_SAVED_SAVING_H
#define PROBES_SAVED_SAVING_H
#include "probes/saved/expiry.h"
#include "probes/saved/step.h"

/* {0} is a fix that belongs to no step, and saves nothing. */
struct saving {
    struct saved_step *step; /* NULL if nothing is being saved, or no longer. */
    bool is_required;        /* The fix must not go on without its copies. */
    const char *state;
    struct saved_limits limits;
    size_t entries_before; /* How many came from earlier fixes of the step. */
    bool untouched;        /* The fix has failed, and certainly changed nothing. */
    char *unsaved;         /* Why the step cannot be undone, or NULL. */
};

/* Open the step for one fix. `state`, `limits` and `is_required` must be set. This fails only if
 * saving is required; saving_fini() is due either way. */
int saving_begin(struct saving *saving, const char *step_id, struct error *err);

/* An untouched fix's entries are taken back here, since there is nothing to undo for them. */
void saving_fini(struct saving *saving);

static inline bool saving_is_wanted(const struct saving *saving)
{
    return saving->step != NULL;
}

/* Make room for copies of this size, if need be at the cost of older steps. Only copies that have
 * been written count against later claims. */
int saving_claim_room(struct saving *saving, int64_t bytes, struct error *err);

/* Add an entry, and take it over. On success it is durable, as are the names of the files that
 * lie directly in the step's folder. To amend an entry, change it and call saved_step_write(). */
int saving_add(struct saving *saving, const char *kind, json_t *entry, struct error *err);

/* Something could not be saved, for the reason in `err`. If saving is required, this returns -1,
 * and calls the fix untouched unless it has added an entry. Otherwise it notes that the step cannot
 * be undone, deletes its copies, and returns 0: the fix goes on, and saving is no longer wanted. */
int saving_fall_short(struct saving *saving, struct error *err);

/* Declare that the fix fails without having changed anything. Returns -1. */
int saving_fail_untouched(struct saving *saving);
#endif
