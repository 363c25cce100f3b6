#include "probes/package/rpm.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/frame/execute.h"

#define ROW_FORMAT "%{ARCH}\t%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"

static json_t *read_rows(char *rows)
{
    json_t *copies = json_array();
    for (char *row; (row = strsep(&rows, "\n"));) {
        const char *arch = strsep(&row, "\t");
        if (row)
            json_array_append_new(
                copies, json_pack("{soso}", "version", json_text(row), "arch", json_text(arch)));
    }
    return copies;
}

/* Where the folder really is: rpm's own --root would follow an absolute link out of the root. */
static int locate(const struct root *root, const char *folder, char place[static PATH_MAX],
                  struct error *err)
{
    int fd = root_find(root, folder, true);
    int rc = fd >= 0 && realpath(descriptor_path(fd).text, place)
                 ? 0
                 : error_from_errno(err, errno, "cannot open %s", folder);
    if (fd >= 0)
        close(fd);
    return rc;
}

json_t *rpm_look(const struct probe_context *context, const char *database, const char *name,
                 struct error *err)
{
    char place[PATH_MAX];
    if (locate(&context->root, database, place, err) < 0)
        return NULL;
    const char *const argv[] = {
        "rpm", "--dbpath", place, "--query", "--queryformat", ROW_FORMAT, "--", name, NULL,
    };
    struct process_result result;
    if (probe_execute(context, "rpm", argv, &result, err) < 0)
        return NULL;

    /* rpm exits with 1 and says "not installed" even when it could not read its database. */
    json_t *facts = NULL;
    if (result.code != 0 && strstr(buf_text(&result.errors), "error:"))
        error_set(err, "rpm cannot read its database: %s", probe_stderr_tail(&result).text);
    else
        facts = json_pack("{ssso}", "manager", "rpm", "installed", read_rows(result.output.data));
    process_result_fini(&result);
    return facts;
}
