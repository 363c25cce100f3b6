#include "probes/user/tools.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probes/frame/execute.h"
#include "sys/clock.h"
#include "sys/file.h"

#define REAP_POLL_MS 10

/* With --root a program enters the folder as with chroot, so no link leads it to the machine's
 * files. --prefix would follow one. */
static json_t *confine(const struct fix_context *context, json_t *command)
{
    if (root_is_folder(&context->host.root))
        tool_add_path(TOOL_ADD(command, "--root"), "", context->host.root.path, "");
    return command;
}

json_t *account_tool(const struct fix_context *context, const char *program)
{
    return confine(context, TOOL_ADD(tool_command(), program));
}

/* useradd takes --defaults only as its first option. */
char *account_default_home(struct fix_context *context, const char *name, struct error *err)
{
    struct buf defaults = {0};
    char *home = NULL;
    buf_add_char(&defaults, '\n');
    json_t *command = confine(context, TOOL_ADD(tool_command(), "useradd", "--defaults"));
    if (tool_ask(context, command, &defaults, err) == 0) {
        const char *line = strstr(defaults.data, "\nHOME=");
        const char *base = line ? line + strlen("\nHOME=") : "/home";
        home = xasprintf("%.*s/%s", (int)strcspn(base, "\n"), base, name);
    }
    buf_fini(&defaults);
    return home;
}

/* The programs agree on these exit statuses. */
static const char *status_in_words(int status)
{
    switch (status) {
    case 4:
        return "the number is taken";
    case 8:
        return "the account is in use; end the user's processes first";
    case 9:
        return "the name is taken";
    case 10:
        return "it cannot update " GROUPS_FILE;
    case 12:
        return "it cannot make the home";
    default:
        return NULL;
    }
}

int account_tool_run(struct fix_context *context, json_t *command, const char *name,
                     struct error *err)
{
    struct buf printed = {0};
    int status = tool_ask(context, TOOL_ADD(command, "--", name), &printed, err);
    buf_fini(&printed);
    if (status_in_words(status))
        error_set(err, "%s: %s", err->text, status_in_words(status));
    return status == 0 ? 0 : -1;
}

static int run_chpasswd(struct fix_context *context, int input, struct error *err)
{
    json_t *command = TOOL_ADD(account_tool(context, "chpasswd"), "--encrypted");
    const char **argv = probe_read_argv(command);
    struct process process;
    int rc = process_start(&(struct process_spec){.argv = argv}, (const int[]){input, -1, -1}, 3,
                           &process, err);
    free(argv);
    json_decref(command);
    if (rc < 0)
        return -1;
    while (!process_reap(&process, false)) {
        if (clock_mono_ms() >= context->host.deadline_ms)
            process_kill(&process);
        poll(NULL, 0, REAP_POLL_MS);
    }
    if (process.ending == PROCESS_EXITED && process.code == 0)
        return 0;
    return error_set(err, "chpasswd %s", process_ending_text(process.ending, process.code).text);
}

/* Anyone can read the arguments of `usermod --password`, so the hash goes by standard input. */
int account_set_hash(struct fix_context *context, const char *user, const char *hash,
                     struct error *err)
{
    int input = memfd_create("password", MFD_CLOEXEC);
    if (input < 0)
        return error_from_errno(err, errno, "cannot run chpasswd");
    if (dprintf(input, "%s:%s\n", user, hash) < 0 || lseek(input, 0, SEEK_SET) < 0)
        return fd_close_after(input, error_from_errno(err, errno, "cannot run chpasswd"));
    return fd_close_after(input, run_chpasswd(context, input, err));
}

/* gpasswd, unlike usermod, also takes a user who comes from a directory. */
int account_set_memberships(struct fix_context *context, const char *user, json_t *groups,
                            bool is_member, struct error *err)
{
    json_t *present = accounts_local_memberships(&context->host.root, user);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(groups); i++) {
        const char *group = json_string_value(json_array_get(groups, i));
        if (json_list_has(present, group) == is_member)
            continue;
        json_t *command = account_tool(context, "gpasswd");
        tool_add_format(command, "--%s=%s", is_member ? "add" : "delete", user);
        if (account_tool_run(context, command, group, err) < 0)
            rc = error_prefix(err, "the group %s", group);
    }
    json_decref(present);
    return rc;
}

void account_note_namesake(const struct root *root, json_t *entry)
{
    struct account group = accounts_look_up(root, ACCOUNT_GROUP, json_get_text(entry, "name"), 0);
    if (group.name)
        json_put_int(entry, "namesake_gid", group.id);
}

int account_restore_namesake(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *name = json_get_text_or(entry, "name", "");
    int64_t gid = json_get_int(entry, "namesake_gid", -1);
    if (gid < 0 || accounts_look_up(&context->host.root, ACCOUNT_GROUP, name, 0).name)
        return 0;
    json_t *command = TOOL_ADD(account_tool(context, "groupadd"), "--non-unique");
    tool_add_format(command, "--gid=%" PRId64, gid);
    return account_tool_run(context, command, name, err);
}
