/* Probes: each gathers the facts of one kind of check, as that kind's file in checks/ describes
 * them, and may know how to fix it. All but network probes block, and run only in the worker. */
#ifndef PROBES_FRAME_PROBE_H
#define PROBES_FRAME_PROBE_H
#include "base/digest.h"
#include "probes/fs/watch_list.h"
#include "sys/process.h"

struct probe_context {
    struct root root;
    const char *subcloud;
    const char *host;
    const char *state; /* The agent's state folder. */
    int64_t deadline_ms;
    const char *fix_id; /* NULL unless this is part of a fix. */
};

#define FIX_LOG_BYTES_MAX 4096
#define FIX_ID_VARIABLE "MUSTER_FIX"

/* One fix in progress. */
struct fix_context {
    struct probe_context host;
    const char *files; /* The folder that holds each of the input's `files`, named by its hash. */
    const char *reboot_command; /* Or NULL. */
    struct buf output;          /* The end of what its programs printed. Only admins see it. */

    /* Have the controller sign a certificate request. The caller frees the certificate (PEM). */
    char *(*sign)(const struct fix_context *context, const char *request, struct error *err);
};

struct probe {
    const char *kind;

    bool starts_programs; /* When it looks. The worker then supervises them. */

    /* Optional. Whether looking runs commands of the controller's choosing, which a read-only
     * agent refuses. */
    bool (*runs_commands)(json_t *input);

    /* Optional. Name the files whose change may change the facts. */
    void (*watch)(json_t *input, struct trail *trail);

    /* Returns the facts. ERROR_UNAVAILABLE means that the deadline came first. */
    json_t *(*look)(const struct probe_context *context, json_t *input, struct error *err);

    /* In place of `look`: see probes/net/inquiry.h. */
    const struct network_probe *network;

    /* Optional. `input` is what the kind's `fix` in checks/ made. ERROR_UNAVAILABLE means that the
     * deadline came first; the worker then kills every process that the fix started. Otherwise
     * they live on. Readers see the error, so it holds no argv and no output. */
    int (*fix)(struct fix_context *context, json_t *input, struct error *err);

    /* Optional. Repair what a fix may have left half done. Called for every kind, after any fix
     * whose end nobody saw. */
    int (*recover)(const struct root *root, struct error *err);
};

extern const struct probe certificate_probe;
extern const struct probe command_probe;
extern const struct probe file_probe;
extern const struct probe http_probe;
extern const struct probe kube_rootca_probe;
extern const struct probe kubernetes_probe;
extern const struct probe package_probe;
extern const struct probe patch_probe;
extern const struct probe service_probe;
extern const struct probe tls_probe;

const struct probe *probe_find(const char *kind); /* Or NULL. */
int probes_recover(const struct root *root, struct error *err);

/* Run a program in the root until the deadline. Exit 0 and 1 are answers, and the caller must then
 * process_result_fini(); any other ending is an error that calls the program `what`. */
int probe_execute(const struct probe_context *context, const char *what, const char *const *argv,
                  struct process_result *result, struct error *err);

/* The same, but every ending is an answer. Fails only if the program cannot be started. */
int probe_run(const struct probe_context *context, const char *const *argv,
              struct process_result *result, struct error *err);

/* Run a program in the root as part of a fix, adding what it prints to the fix's output. A daemon
 * that it starts outlives the worker and the agent. Any ending but exit 0 is an error that calls
 * the program `what`. */
int fix_execute(struct fix_context *context, const char *what, const char *const *argv,
                struct error *err);

/* The same for `run`, a JSON list of texts. */
int fix_execute_list(struct fix_context *context, const char *what, json_t *run, struct error *err);

/* Add a line of our own to the fix's output. */
void fix_say(struct fix_context *context, const char *line);

/* The caller frees the list, but not its texts. NULL unless `run` is a list of texts. */
const char **probe_read_argv(json_t *run);

/* Hash the regular file that an O_PATH descriptor stands for, whatever has its name by now. The
 * digest of one that is too large is empty. Returns -1 with errno set. */
int probe_hash_file(int place, struct digest *digest);

/* The end of a program's standard error, as one clean line. */
struct last_words {
    char text[256];
};
struct last_words probe_last_words(const struct process_result *result);
#endif
