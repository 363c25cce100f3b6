#include "probes/net/http.h"

#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/digest.h"
#include "base/json_foreign.h"
#include "base/url_scheme.h"
#include "probes/net/login.h"
#include "probes/net/trust.h"

/* A body is kept in memory only if the check has a `pointer`. Any other is read and dropped, but
 * must not be endless. A longer body of either sort is a probe error. */
#define PARSED_BYTES_MAX ((size_t)1 << 20)
#define DISCARDED_BYTES_MAX ((size_t)16 << 20)

/* Only the start of a value is shown. The hash of all of it decides. */
#define VALUE_BYTES_MAX 160

static void release(void *login)
{
    login_fini(login);
}

static json_t *member(json_t *parent, const char *name)
{
    struct error not_an_index;
    int64_t index;
    bool is_padded = name[0] == '0' && name[1] != '\0';
    if (json_is_array(parent) && !is_padded &&
        text_to_count(name, 0, INT32_MAX, &index, &not_an_index) == 0)
        return json_array_get(parent, (size_t)index);
    return json_object_get(parent, name);
}

/* Follow a JSON pointer (RFC 6901). Returns NULL if nothing is there. */
static json_t *follow(json_t *value, const char *pointer)
{
    while (value && *pointer == '/') {
        struct buf name = {0};
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            if (pointer[0] == '~' && pointer[1])
                buf_add_text(&name, *++pointer == '1' ? "/" : "~");
            else
                buf_add_char(&name, *pointer);
        }
        value = member(value, buf_text(&name));
        buf_fini(&name);
    }
    return value;
}

static void note_number(json_t *facts, json_t *value)
{
    char *number = json_foreign_number(value);
    if (!number)
        return;
    char *canonical = decimal_canonical(number);
    json_put_text(facts, "number_sha256", digest_of(canonical, strlen(canonical)).hex);
    if (json_is_real(value))
        json_object_set(facts, "number", value);
    free(canonical);
    free(number);
}

static void note_value(json_t *facts, json_t *value)
{
    char *text = json_foreign_text(value);
    char start[VALUE_BYTES_MAX];
    text_clean(start, sizeof(start), text, strlen(text));
    json_put_text(facts, "value", start);
    json_put_text(facts, "sha256", digest_of(text, strlen(text)).hex);
    note_number(facts, value);
    free(text);
}

static int read_body(struct probe_run *run, struct error *err)
{
    struct error cause;
    size_t values_left = JSON_FOREIGN_VALUES_MAX;
    json_t *document = json_foreign_parse(&run->response.body, &values_left, &cause);
    if (!document && cause.kind != ERROR_INVALID) {
        *err = cause;
        return -1;
    }
    json_t *value = follow(document, json_get_text(run->input, "pointer"));
    json_put_text(run->facts, "body", value ? "value" : document ? "no-value" : "not-json");
    if (value)
        note_value(run->facts, value);
    json_decref(document);
    return 0;
}

static void answered(struct probe_run *run)
{
    struct error err;
    if (login_check_status(run->state, run->response.status, &err) < 0) {
        probe_run_fail(run, &err);
        return;
    }
    run->facts = json_pack("{sI}", "status", (json_int_t)run->response.status);
    if (json_get_text(run->input, "pointer"))
        probe_run_offload(run, read_body, probe_run_conclude);
    else
        probe_run_conclude(run);
}

static void ask(struct probe_run *run)
{
    bool needs_body = json_get_text(run->input, "pointer") != NULL;
    struct http_request request = {
        .url = json_get_text_or(run->input, "url", ""),
        .reply_bytes_max = needs_body ? PARSED_BYTES_MAX : DISCARDED_BYTES_MAX,
        .discard_reply = !needs_body,
    };
    login_apply(run->state, &request);
    probe_run_fetch(run, request, answered);
}

static int prepare(struct probe_run *run, struct error *err)
{
    if (login_read_secret(run->state, run->input, err) < 0)
        return -1;
    if (!url_has_scheme(json_get_text_or(run->input, "url", ""), "https"))
        return 0;
    run->trusted = trust_get_named(run->trust_cache, run->input, "ca", err);
    return run->trusted ? 0 : -1;
}

static void start(struct probe_run *run)
{
    probe_run_offload(run, prepare, ask);
}

const struct network_probe http_probe = {
    .start = start,
    .state_bytes = sizeof(struct login),
    .release = release,
    .files = HTTP_CALL_FILES,
};
