#include "probes/package/rpm.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/frame/execute.h"

#define ROW_FORMAT "%{ARCH}\t%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"

/* rpm does not say which rows belong to which name. So this, which no package can be called, is
 * asked for after each, and the line that says that it is not installed ends that name's rows. */
#define SEPARATOR "="

/* More is a probe error. */
#define OUTPUT_BYTES_PER_NAME_MAX 65536

/* Read one name's rows, and move on. Returns NULL if they have no end. */
static json_t *read_facts(char **rows)
{
    json_t *copies = json_array();
    for (char *row; (row = strsep(rows, "\n"));) {
        const char *first = strsep(&row, "\t");
        if (row)
            json_array_append_new(
                copies, json_pack("{soso}", "version", json_text(row), "arch", json_text(first)));
        else if (strstr(first, SEPARATOR))
            return json_pack("{ssso}", "manager", "rpm", "installed", copies);
    }
    json_decref(copies);
    return NULL;
}

static json_t *read_answer(struct process_result *result, const json_t *names, struct error *err)
{
    const struct stderr_tail tail = probe_stderr_tail(result);
    if (result->ending != PROCESS_EXITED) {
        error_as(err, result->ending == PROCESS_TIMED_OUT ? ERROR_UNAVAILABLE : ERROR_FAILED,
                 "rpm %s%s%s", process_ending_text(result->ending, result->code).text,
                 tail.text[0] ? ": " : "", tail.text);
        return NULL;
    }
    /* Its exit status counts the names that are "not installed", and it says that even when it
     * could not read its database. */
    bool had_trouble = strstr(buf_text(&result->errors), "error:");
    json_t *found = json_object();
    char *rows = result->output.data;
    for (size_t i = 0; found && i < json_array_size(names); i++) {
        json_t *facts = read_facts(&rows);
        json_put(found, json_string_value(json_array_get(names, i)), facts);
        if (!facts || (had_trouble && json_array_size(json_object_get(facts, "installed")) == 0))
            json_set_ref(&found, NULL);
    }
    if (!found)
        error_set(err, "rpm cannot read its database: %s", tail.text);
    return found;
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

json_t *rpm_look_up(const struct probe_context *context, const char *database, const json_t *names,
                    struct error *err)
{
    char place[PATH_MAX];
    if (locate(&context->root, database, place, err) < 0)
        return NULL;
    const char *const start[] = {"rpm",           "--dbpath", place, "--query",
                                 "--queryformat", ROW_FORMAT, "--"};
    const char **argv = xcalloc(ARRAY_LEN(start) + 2 * json_array_size(names) + 1, sizeof(*argv));
    const char **next = mempcpy(argv, start, sizeof(start));
    for (size_t i = 0; i < json_array_size(names); i++) {
        *next++ = json_string_value(json_array_get(names, i));
        *next++ = SEPARATOR;
    }
    struct process_result result;
    json_t *found = NULL;
    if (probe_execute_up_to(context, argv, json_array_size(names) * OUTPUT_BYTES_PER_NAME_MAX,
                            &result, err) == 0) {
        found = read_answer(&result, names, err);
        process_result_fini(&result);
    }
    free(argv);
    return found;
}
