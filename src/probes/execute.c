#include <stdlib.h>

#include "probes/probe.h"

#define OUTPUT_BYTES_MAX 65536
#define LAST_WORDS_BYTES_MAX 240

struct last_words probe_last_words(const struct process_result *result)
{
    size_t length = result->errors.length;
    const char *text = text_trim(buf_text(&result->errors), &length);
    struct buf tail = {0};
    if (length > LAST_WORDS_BYTES_MAX) {
        buf_add_text(&tail, "...");
        text += length - LAST_WORDS_BYTES_MAX;
        length = LAST_WORDS_BYTES_MAX;
    }
    buf_add(&tail, text, length);

    struct last_words words;
    text_clean(words.text, sizeof(words.text), buf_text(&tail), tail.length);
    buf_fini(&tail);
    return words;
}

static int explain(const char *what, const struct process_result *result, struct error *err)
{
    if (result->ending == PROCESS_OVERFLOWED)
        return error_set(err, "%s printed more than the limit of %s; make it print less", what,
                         count_of(OUTPUT_BYTES_MAX, "byte").text);
    struct last_words words = probe_last_words(result);
    return error_as(err, result->ending == PROCESS_TIMED_OUT ? ERROR_UNAVAILABLE : ERROR_FAILED,
                    "%s %s%s%s", what, process_ending_text(result->ending, result->code).text,
                    words.text[0] ? ": " : "", words.text);
}

int probe_execute(const struct probe_context *context, const char *what, const char *const *argv,
                  struct process_result *result, struct error *err)
{
    char *root = xasprintf("MUSTER_ROOT=%s", context->root.path);
    char *host = xasprintf("MUSTER_HOST=%s", context->host);
    char *subcloud = xasprintf("MUSTER_SUBCLOUD=%s", context->subcloud);
    const struct process_spec spec = {
        .argv = argv,
        .folder = context->root.path,
        .variables = (const char *const[]){root, host, subcloud, NULL},
    };
    const struct process_limits limits = {
        .deadline_ms = context->deadline_ms,
        .output_bytes_max = OUTPUT_BYTES_MAX,
    };

    int rc = process_run(&spec, &limits, result, err);
    if (rc < 0) {
        error_prefix(err, "%s", what);
    } else if (result->ending != PROCESS_EXITED || result->code > 1) {
        rc = explain(what, result, err);
        process_result_fini(result);
    }
    free(root);
    free(host);
    free(subcloud);
    return rc;
}
