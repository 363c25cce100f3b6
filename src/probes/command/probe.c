#include "probes/command/probe.h"

#include <stdlib.h>

#include "base/digest.h"
#include "probes/command/environment.h"
#include "probes/frame/execute.h"

static void put_output(json_t *facts, const struct buf *output, bool withheld)
{
    size_t length = output->length;
    const char *text = text_trim(buf_text(output), &length);
    if (withheld) {
        json_put_text(facts, "sha256", digest_of(text, length).hex);
        return;
    }
    if (text_is_utf8(text, length)) {
        json_put(facts, "output", json_stringn(text, length));
        return;
    }
    char excerpt[256];
    text_clean_lines(excerpt, sizeof(excerpt), text, length);
    json_put_text(facts, "output", excerpt);
    json_put_flag(facts, "binary", true);
}

json_t *command_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const char **argv = probe_read_argv(json_object_get(input, "run"));
    struct process_result result = {0};
    struct probe_context with_env = *context;
    command_set_environment(&with_env, input);
    int rc = argv ? probe_execute_taking(&with_env, "the command", argv,
                                         json_object_get(input, "drift_exit"), &result, err)
                  : error_invalid(err, "the request names no command");
    free(argv);
    if (rc < 0)
        return NULL;

    json_t *facts = json_object();
    json_put_int(facts, "exit", result.code);
    put_output(facts, &result.output, with_env.env_has_secret);
    if (result.code != 0 && result.errors.length > 0)
        json_put_text(facts, "stderr", probe_stderr_tail(&result).text);
    process_result_fini(&result);
    return facts;
}

bool command_runs_commands(json_t *input)
{
    (void)input;
    return true;
}
