/* The record on the disk by which a host recovers from a half-done replacement of files.
 *
 * The journal is a JSON object, written once before any file is touched:
 *   id       names the change
 *   token    a random text that keeps the names of spare files apart
 *   paths    {PATH: {number, existed, removed, from, makes_way}}. One that makes way for a folder
 *            is moved aside before the folders are made, and not with the rest
 *   made     {FOLDER: mode}, parents first
 *   pruned   {FOLDER: true}, parents first
 *   amended  {FOLDER: {old, new}}, each with a mode, uid and gid. One that is made has no `old`
 * How far the change has come is told by the name of an empty file in the work folder.
 *
 * Settling goes only by what is on the disk, may itself be cut short and repeated, and does nothing
 * but rename, delete and set modes and owners, so it works after a crash and on a full disk. The
 * exception is a file that is a mount point, whose content is copied in and, if need be, back. */
#ifndef PROBES_FS_JOURNAL_H
#define PROBES_FS_JOURNAL_H
#include "probes/fs/root.h"

/* Where one kind of fix keeps its journal, and what it may replace. */
struct journal_config {
    const char *path;
    const char *work_folder; /* It is emptied when a change is settled. */
    const char *subject;     /* What errors call the change, such as "the upgrade". */

    /* Optional. The two paths lie in this, and not in the root that is changed. The journal must
     * then lie in the work folder. */
    const struct root *home;

    /* Whether special files and whole folders may be replaced or removed, and a folder be made
     * where something is removed. Otherwise all these are in the way. */
    bool replaces_anything;
};

struct journal {
    const struct root *root;
    const struct journal_config *config;
    json_t *document;
};

/* Start a journal in memory. It borrows `root` and `config`. */
void journal_init(struct journal *journal, const struct root *root,
                  const struct journal_config *config, const char *id);
void journal_fini(struct journal *journal);

/* The member "paths", "made", "pruned" or "amended", borrowed. */
json_t *journal_section(const struct journal *journal, const char *name);

int journal_write(const struct journal *journal, struct error *err);

/* Give each amended folder its attributes from one `side`, "old" or "new". */
int journal_amend_folders(const struct journal *journal, const char *side, struct error *err);

/* From JOURNAL_SWAPPING on, settling puts the old files back. From JOURNAL_COMMITTED on, it keeps
 * the new ones. They must be entered in that order. */
enum journal_phase { JOURNAL_SWAPPING, JOURNAL_COMMITTED };
int journal_enter_phase(const struct journal *journal, enum journal_phase phase, struct error *err);

/* One of the journal's paths, with the two spare names beside it. */
struct journal_slot {
    const char *path;
    json_t *plan; /* The path's entry in the journal. */
    int folder;
    const char *name;
    struct phrase new_name, old_name;
};

/* Returns -1 with errno set. The caller closes slot->folder. */
int journal_slot_open(struct journal_slot *slot, const struct journal *journal, const char *path);

/* Put the spare file of that name in the slot's place: by renaming it or, into a mount point, by
 * copying it. Returns -1 with errno set. */
int journal_slot_move_in(const struct journal_slot *slot, const char *spare);

/* Act on each path whose folder exists, and then sync those folders. */
typedef int journal_slot_action(const struct root *root, const struct journal_slot *slot,
                                struct error *err);
int journal_each_slot(const struct journal *journal, journal_slot_action *act, struct error *err);

/* Set `*id` to that of the change which is not yet settled, for the caller to free, or to NULL. */
int journal_read_id(const struct root *root, const struct journal_config *config, char **id,
                    struct error *err);

/* Finish or reverse the change that the journal on the disk tells of, if there is one. */
int journal_settle(const struct root *root, const struct journal_config *config, struct error *err);
#endif
