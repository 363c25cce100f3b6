/* What a probe and a fix are given, and what a row in the table of probes (probes/table.c) holds. A
 * probe gathers the facts of one kind of check, as that kind's file in checks/ describes them. All
 * but network probes block, and run only in the worker. */
#ifndef PROBES_FRAME_PROBE_H
#define PROBES_FRAME_PROBE_H
#include "base/buf.h"
#include "probes/frame/batch.h"
#include "probes/fs/watch_list.h"
#include "probes/saved/saving.h"

struct probe_context {
    struct root root;
    const char *subcloud;
    const char *host;
    const char *state; /* The agent's state folder. */
    int64_t deadline_ms;
    const char *fix_id;        /* NULL unless this is part of a fix. */
    bool read_only;            /* The agent may write nothing outside its state folder. */
    struct probe_batch *batch; /* NULL unless the agent has asked for this probe. */

    json_t *env;         /* Further variables for the programs that it runs, or NULL. */
    bool env_has_secret; /* So no error and no fix's output may quote what they print. */
};

/* A fix's output is stored by the agent and by the controller, so only its end is kept. */
#define FIX_OUTPUT_TAIL_BYTES 4096

/* Every program of a fix has the fix's id in this variable, by which strays are found. */
#define FIX_ID_VARIABLE "MUSTER_FIX"

/* One fix in progress. */
struct fix_context {
    struct probe_context host;
    const char *files; /* The folder that holds each of the input's `files`, named by its hash. */
    const char *reboot_command; /* Or NULL. */
    struct buf output;          /* The end of what its programs printed. Only admins see it. */

    const char *check; /* Its name. */
    json_t *step;      /* The request's `step`, with "undo", "hook" and "reboot_later"; or NULL. */
    struct saving saving;       /* An undo saves nothing, but it too may be `untouched`. */
    struct saved_step *undoing; /* Only in an undo: the step, with its copies. */

    /* Have the controller sign a certificate request. The caller frees the certificate (PEM). */
    char *(*sign)(const struct fix_context *context, const char *request, struct error *err);
};

/* Acts on one entry of context->undoing. Errors are as those of a fix. */
typedef int undo_action(struct fix_context *context, json_t *entry, struct error *err);

struct probe {
    const char *kind;

    /* Optional. The keys of its kind that are marked FIELD_ADDED, then NULL. */
    const char *const *added_keys;
    bool starts_programs; /* Whether `look` starts programs, which the worker then supervises. */

    /* Optional. Whether looking runs commands of the controller's choosing, which a read-only
     * agent refuses. */
    bool (*runs_commands)(json_t *input);

    /* Whether `look` gives the content of files, which a read-only agent refuses too. */
    bool gives_content;

    /* Optional. Name the files whose change may change the facts. Those that are the same for
     * every input belong in the second, which is called once for a batch. */
    void (*watch)(json_t *input, struct watch_list *watches);
    void (*watch_common)(struct watch_list *watches);

    /* Whether the facts follow from those files alone, unless `look` says otherwise through
     * batch_note_unwatched(). */
    bool is_wholly_watched;

    /* Returns the facts. ERROR_UNAVAILABLE means that the deadline came first. */
    json_t *(*look)(const struct probe_context *context, json_t *input, struct error *err);

    /* A network probe has this in place of `look`: see probes/net/probe_run.h. */
    const struct network_probe *network;

    /* Optional. `input` is what the kind's `fix_input` in checks/ made. ERROR_UNAVAILABLE means
     * that the deadline came first; the worker then kills every process that the fix started.
     * Otherwise they live on. Readers see the error, so it holds no argv and no output. */
    int (*fix)(struct fix_context *context, json_t *input, struct error *err);

    /* Optional. Repair what a fix may have left half done. Called for every kind, after any fix
     * whose end nobody saw. */
    int (*recover)(const struct probe_context *context, struct error *err);

    /* A kind that saves entries (saved/saving.h) has at least one of the next three. See
     * probes/undo.h for their order. The entry's fix may have been cut short at any point, or not
     * have begun, and so may an earlier call of these.
     *
     * `undo_check` touches nothing. It fails with ERROR_CONFLICT if a copy is missing, or if the
     * thing is neither as the fix found it nor as the fix can have left it. Any other error may
     * pass. All entries are checked before any is restored. `undo_restart` is called once all are
     * back. */
    undo_action *undo_check, *undo_restore, *undo_restart;

    /* Whether `undo_restore` must never be called twice for an entry, even after a crash. */
    bool undo_runs_once;

    /* Whether `undo_restart` finishes the restoring, so that a reboot cannot stand in for it. */
    bool undo_restart_is_vital;
};
#endif
