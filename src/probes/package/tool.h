/* Running the host's package tools for a fix, so that they ask no questions. A command is a JSON
 * list of texts, and running it frees it. */
#ifndef PROBES_PACKAGE_TOOL_H
#define PROBES_PACKAGE_TOOL_H
#include "probes/frame/probe.h"

/* The start of a command. Add any NAME=value texts, then the program, then its arguments. */
json_t *tool_command(void);

/* Append texts to a command, and return it. */
#define TOOL_ADD(command, ...) tool_add((command), (const char *const[]){__VA_ARGS__, NULL})
json_t *tool_add(json_t *command, const char *const *words);
void tool_add_format(json_t *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* Append a word with a path in it. The path is made absolute, since tools run in the root. */
void tool_add_path(json_t *command, const char *before, const char *path, const char *after);

/* Have the command run in this folder instead. */
void tool_set_folder(json_t *command, const char *folder);

/* Run a command for its effect. Any ending but exit 0 is an error. */
int tool_run(struct fix_context *context, json_t *command, struct error *err);

/* Run a command that changes nothing, and append what it prints to `answer`. Returns its exit
 * status, or -1 if it did not get as far as one. If that is not 0, `err` says so, and the command's
 * complaint goes to the fix's output. */
int tool_ask(struct fix_context *context, json_t *command, struct buf *answer, struct error *err);

/* As tool_ask(), where a failure is to be expected and is not worth a word in the output. */
int tool_ask_quietly(const struct fix_context *context, json_t *command, struct buf *answer,
                     struct error *err);

/* What the kernel calls the program of a process; empty if there is no such process. */
struct phrase program_name(pid_t pid);

/* Whether the agent manages a folder, and not the machine on which it runs. */
bool root_is_folder(const struct root *root);

/* A tool that is given a root follows absolute links out of it. Fail if that would lead it to
 * another place than `path` has inside the root. */
int tool_check_inside(const struct root *root, const char *path, struct error *err);
#endif
