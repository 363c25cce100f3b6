#include "cli/commands/secret.h"

#include <unistd.h>

#include "cli/frame/resource.h"
#include "sys/file.h"

/* The longest secret that the controller takes. Longer input is refused. */
#define INPUT_BYTES_MAX 65536

static int run_set(struct call *call)
{
    struct api_object object;
    if (api_object_locate(&object, "secret", "/secrets", call_argument(call, 0), call->err) < 0)
        return -1;
    if (isatty(STDIN_FILENO))
        return usage_error(call->err, "give the secret on standard input, from a file or a pipe");

    struct buf value = {0};
    int rc = fd_read_all(STDIN_FILENO, INPUT_BYTES_MAX, &value, call->err);
    if (rc < 0)
        error_prefix(call->err, "the secret");
    else if (value.length == 0)
        rc = error_invalid(call->err, "the secret is empty; give it on standard input");
    else if (!text_is_utf8(value.data, value.length))
        rc = error_invalid(call->err, "the secret is not text; save it as UTF-8");
    else
        rc = resource_change(call, "PUT", &object, json_pack("{ss}", "value", value.data), "Set");
    buf_fini(&value);
    return rc;
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"NAME", "name", CELL_TEXT},
        {"UPDATED", "updated_at", CELL_TIME},
        {0},
    };
    return resource_list(call, "/secrets", columns, "secrets");
}

static int run_delete(struct call *call)
{
    return resource_delete(call, "secret", "/secrets", "Deleted");
}

const struct command secret_commands[] = {
    {"secret set", "NAME", "Store standard input as a secret",
     "muster secret set shop < credentials.json", NULL, run_set},
    {"secret list", NULL, "List secrets, without their values", "muster secret list", NULL,
     run_list},
    {"secret delete", "NAME", "Delete a secret", "muster secret delete shop", NULL, run_delete},
    {0},
};
