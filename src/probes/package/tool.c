#include "probes/package/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/frame/execute.h"
#include "sys/file.h"

/* dpkg refuses to work without the sbin folders, which an agent's PATH may lack. */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The longest answer lists every package of the host, with its relations and conffiles. */
#define ANSWER_BYTES_MAX (32 << 20)

#define ENV_NOT_FOUND 127 /* The exit status of env(1) when there is no such program. */

json_t *tool_command(void)
{
    const char *own = getenv("PATH");
    json_t *command = json_pack("[s]", "env");
    if (own && *own)
        tool_add_format(command, "PATH=%s:" SYSTEM_PATH, own);
    else
        TOOL_ADD(command, "PATH=" SYSTEM_PATH);
    return TOOL_ADD(command, "DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none",
                    "UCF_FORCE_CONFFOLD=1");
}

json_t *tool_add(json_t *command, const char *const *words)
{
    for (; *words; words++)
        json_array_append_new(command, json_string_nocheck(*words));
    return command;
}

void tool_add_format(json_t *command, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *word = xvasprintf(format, args);
    va_end(args);
    TOOL_ADD(command, word);
    free(word);
}

void tool_add_path(json_t *command, const char *before, const char *path, const char *after)
{
    char *absolute = realpath(path, NULL);
    tool_add_format(command, "%s%s%s", before, absolute ? absolute : path, after);
    free(absolute);
}

void tool_set_folder(json_t *command, const char *folder)
{
    char *option = xasprintf("--chdir=%s", folder);
    json_array_insert_new(command, 1, json_string_nocheck(option));
    free(option);
}

static const char *program_of(json_t *command)
{
    size_t i = 1;
    while (strchr(json_string_value(json_array_get(command, i)), '='))
        i++;
    return json_string_value(json_array_get(command, i));
}

int tool_run(struct fix_context *context, json_t *command, struct error *err)
{
    int rc = fix_execute_list(context, program_of(command), command, err);
    json_decref(command);
    return rc;
}

static int exit_status(struct fix_context *context, const char *program,
                       const struct process_result *result, struct error *err)
{
    bool exited = result->ending == PROCESS_EXITED;
    if (exited && result->code == 0)
        return 0;
    if (exited && result->code == ENV_NOT_FOUND)
        return error_set(err, "this host has no %s", program);
    if (result->errors.length > 0)
        fix_add_output(context, result->errors.data);
    error_as(err, result->ending == PROCESS_TIMED_OUT ? ERROR_UNAVAILABLE : ERROR_FAILED, "%s %s",
             program, process_ending_text(result->ending, result->code).text);
    return exited ? result->code : -1;
}

int tool_ask(struct fix_context *context, json_t *command, struct buf *answer, struct error *err)
{
    const char **argv = probe_read_argv(command);
    struct process_result result;
    int rc = probe_execute_up_to(&context->host, argv, ANSWER_BYTES_MAX, &result, err);
    if (rc == 0) {
        buf_add(answer, buf_text(&result.output), result.output.length);
        rc = exit_status(context, program_of(command), &result, err);
        process_result_fini(&result);
    }
    free(argv);
    json_decref(command);
    return rc;
}

int tool_ask_quietly(const struct fix_context *context, json_t *command, struct buf *answer,
                     struct error *err)
{
    struct fix_context aside = {.host = context->host};
    int status = tool_ask(&aside, command, answer, err);
    buf_fini(&aside.output);
    return status;
}

struct phrase program_name(pid_t pid)
{
    struct phrase name = {""};
    struct error ignored;
    struct buf line = {0};
    char *path = xasprintf("/proc/%d/comm", pid);
    if (file_read(path, sizeof(name.text), &line, &ignored) == 0 && line.length > 0)
        text_clean(name.text, sizeof(name.text), line.data, line.length - 1);
    free(path);
    buf_fini(&line);
    return name;
}

bool root_is_folder(const struct root *root)
{
    return !text_equal(root->path, "/");
}

int tool_check_inside(const struct root *root, const char *path, struct error *err)
{
    int fd = root_find(root, path, true);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open %s", path);
    char *outer = xasprintf("%s%s", root->path, path);
    struct stat inside, outside;
    bool same = fstat(fd, &inside) == 0 && stat(outer, &outside) == 0 &&
                inside.st_dev == outside.st_dev && inside.st_ino == outside.st_ino;
    free(outer);
    close(fd);
    return same ? 0 : error_set(err, "a symbolic link at %s leads out of the agent's --root", path);
}
