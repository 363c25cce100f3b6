/* Working out what the fix of a directory must change, from the folder as it is now. This touches
 * nothing. */
#ifndef PROBES_DIRECTORY_CHANGE_H
#define PROBES_DIRECTORY_CHANGE_H
#include "probes/frame/probe.h"
#include "probes/fs/file_plan.h"

/* A fix refuses a folder with more in it. Each entry takes a line in the journal and in the saved
 * step, and so much is more likely a wrong `path` than a heap of strays. */
#define CHANGE_ENTRIES_MAX 20000

struct directory_change {
    /* The caller sets these. */
    const struct fix_context *context;
    const struct root *root; /* It follows no links. */
    const char *path;
    json_t *input;
    struct file_plan *plan;

    /* directory_change_plan() sets these. Paths are absolute. */
    struct attributes owner;
    json_t *seen;    /* The folder's entries, as in checks/directory.c. */
    json_t *touched; /* A list of the paths that exist and will change, parents first. */
    json_t *writes;  /* {PATH: {target}} for links, {PATH: {sha256, mode, is_there}} for files. */
};

/* Fill in the plan. directory_change_fini() is due either way. */
int directory_change_plan(struct directory_change *change, struct error *err);
void directory_change_fini(struct directory_change *change);

/* Open the content for one of `writes`: the download or, if the content `is_there` already, the
 * host's own file. */
FILE *directory_change_open(const struct directory_change *change, const char *path,
                            struct error *err);
#endif
