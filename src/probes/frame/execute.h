/* Running programs in the root for a probe or a fix, under its deadline. */
#ifndef PROBES_FRAME_EXECUTE_H
#define PROBES_FRAME_EXECUTE_H
#include "probes/frame/probe.h"
#include "sys/process_run.h"

/* Run a program in the root until the deadline. Exit 0 and 1 are answers, and the caller must then
 * process_result_fini(); any other ending is an error that calls the program `what`. */
int probe_execute(const struct probe_context *context, const char *what, const char *const *argv,
                  struct process_result *result, struct error *err);

/* As probe_execute(), but with a list of exit statuses in place of 1, unless that is NULL. */
int probe_execute_taking(const struct probe_context *context, const char *what,
                         const char *const *argv, const json_t *statuses,
                         struct process_result *result, struct error *err);

/* As probe_execute(), but every ending is an answer. Fails only if the program cannot be
 * started. */
int probe_execute_any(const struct probe_context *context, const char *const *argv,
                      struct process_result *result, struct error *err);

/* As probe_execute_any(), for an answer that stays on the host and so may be longer. */
int probe_execute_up_to(const struct probe_context *context, const char *const *argv,
                        size_t output_bytes_max, struct process_result *result, struct error *err);

/* Run a program in the root as part of a fix, adding what it prints to the fix's output. A daemon
 * that it starts outlives the worker and the agent. Any ending but exit 0 is an error that calls
 * the program `what`. */
int fix_execute(struct fix_context *context, const char *what, const char *const *argv,
                struct error *err);

/* As fix_execute(), for a JSON list of texts. */
int fix_execute_list(struct fix_context *context, const char *what, json_t *run, struct error *err);

/* Add a line of our own to the fix's output. */
void fix_add_output(struct fix_context *context, const char *line);

/* Turn a JSON list of texts into an argv, or return NULL if `run` is anything else. The caller
 * frees the list, but not its texts. */
const char **probe_read_argv(json_t *run);

/* The end of a program's standard error, as one clean line. */
struct stderr_tail {
    char text[256];
};
struct stderr_tail probe_stderr_tail(const struct process_result *result);
#endif
