/* What a transaction keeps on the disk, and how it is brought to an end. PATCH_JOURNAL holds
 *   id, token   the patch, and a random text that keeps the names of spare files apart
 *   paths       {PATH: {number, existed, removed, from}}
 *   made        {FOLDER: mode}, parents first
 *   pruned      {FOLDER: true}, parents first
 * The phase is the name of an empty file in PATCH_WORK. */
#ifndef PROBES_FS_JOURNAL_H
#define PROBES_FS_JOURNAL_H
#include "probes/patch/records.h"

#define PHASE_SWAPPING "swapping"
#define PHASE_COMMITTED "committed"

/* One of the journal's paths, with the two spare names beside it. */
struct slot {
    const char *path;
    json_t *plan;
    int folder;
    const char *name;
    struct phrase new_name, old_name;
};

/* Returns -1 with errno set. The caller closes slot->folder. */
int slot_open(struct slot *slot, const struct root *root, json_t *journal, const char *path);

/* Put the spare file of that name in the slot's place: by renaming it or, into a mount point, by
 * copying it. Returns -1 with errno set. */
int slot_move_in(const struct slot *slot, const char *spare);

/* Act on each path whose folder exists, and then sync those folders. */
typedef int slot_action(void *context, const struct slot *slot, struct error *err);
int journal_each_slot(const struct root *root, json_t *journal, slot_action *act, void *context,
                      struct error *err);

/* Finish or undo the change that the journal tells of, if there is one. */
int journal_settle(const struct root *root, struct error *err);
#endif
