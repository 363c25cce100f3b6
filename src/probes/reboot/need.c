#include "probes/reboot/need.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "checks/values/version.h"
#include "probes/frame/execute.h"
#include "probes/fs/transaction.h"

#define KERNEL_RELEASE "/proc/sys/kernel/osrelease"

/* The "-cloud-amd64" of 6.1.0-18-cloud-amd64, or the "+debug" of 5.14.0-70.el9.x86_64+debug. */
static const char *flavour_of(const char *release)
{
    for (const char *dash = release; (dash = strchr(dash, '-')); dash++) {
        if (isalpha((unsigned char)dash[1]))
            return dash;
    }
    return strchrnul(release, '+');
}

/* A kernel of another flavour is not the one that a reboot would start. */
static bool is_newer_kernel(const char *file, const char *running)
{
    if (!text_starts_with(file, "vmlinuz-") && !text_starts_with(file, "vmlinux-"))
        return false;
    const char *release = strchr(file, '-') + 1;
    return isdigit((unsigned char)release[0]) &&
           text_equal(flavour_of(release), flavour_of(running)) &&
           version_compare(VERSION_RPM, release, running, VERSION_WHOLE) > 0;
}

static bool read_running_kernel(const struct root *root, char *release, int size)
{
    struct error ignored;
    FILE *file = root_read(root, KERNEL_RELEASE, &ignored);
    bool known = file && fgets(release, size, file);
    if (file)
        fclose(file);
    if (known)
        release[strcspn(release, "\n")] = '\0';
    return known;
}

static bool has_newer_kernel(const struct root *root)
{
    char running[128];
    int fd =
        read_running_kernel(root, running, sizeof(running)) ? root_open_folder(root, "/boot") : -1;
    DIR *boot = fd < 0 ? NULL : fdopendir(fd);
    bool found = false;
    for (struct dirent *item; boot && !found && (item = readdir(boot));)
        found = is_newer_kernel(item->d_name, running);
    if (boot)
        closedir(boot);
    return found;
}

/* Returns 1 for yes. These tools also exit with 1 when they fail, and dnf does when it lacks the
 * plugin, so their words decide. */
static int ask_tool(const struct probe_context *context, const char *path, const char **argv,
                    struct error *err)
{
    char *program = root_outer_path(&context->root, path, err);
    struct process_result result;
    argv[0] = program;
    int rc = program ? probe_execute_any(context, argv, &result, err) : -1;
    free(program);
    if (rc < 0)
        return error_prefix(err, "%s", path);
    if (result.ending == PROCESS_EXITED)
        rc = result.code != 0 && strstr(buf_text(&result.output), "Reboot is required");
    else
        rc = error_set(err, "%s %s", path, process_ending_text(result.ending, result.code).text);
    process_result_fini(&result);
    return rc;
}

static int ask_needs_restarting(const struct probe_context *context, struct error *err)
{
    if (root_has(&context->root, "/usr/bin/needs-restarting"))
        return ask_tool(context, "/usr/bin/needs-restarting", (const char *[]){"", "-r", NULL},
                        err);
    if (root_has(&context->root, "/usr/bin/dnf"))
        return ask_tool(context, "/usr/bin/dnf",
                        (const char *[]){"", "--disablerepo=*", "needs-restarting", "-r", NULL},
                        err);
    return 0;
}

int reboot_find_need(const struct probe_context *context, const char **reason, struct error *err)
{
    int answer = 0;
    if (root_has(&context->root, REBOOT_FLAG_FILE))
        *reason = "a reboot is needed: " REBOOT_FLAG_FILE " exists";
    else if (has_newer_kernel(&context->root))
        *reason = "a reboot is needed: a newer kernel is installed";
    else if ((answer = ask_needs_restarting(context, err)) > 0)
        *reason = "a reboot is needed: needs-restarting says so";
    else
        *reason = NULL;
    return answer < 0 ? error_prefix(err, "cannot tell whether a reboot is needed") : 0;
}

/* The flag is not saved for an undo, since the reboot removes it. */
int reboot_declare_need(const struct root *root, struct error *err)
{
    if (root_has(root, REBOOT_FLAG_FILE))
        return 0;
    struct saving unsaved = {0};
    struct transaction *transaction = transaction_new_direct(root, &unsaved);
    int rc = transaction_write_text(transaction, REBOOT_FLAG_FILE, "", ATTRIBUTES_KEPT, err);
    return transaction_end(transaction, rc, err);
}
