/* The kind `command`.
 *
 * Input: {"run"}, with any "drift_exit" and "env". Facts:
 *   exit    0, or one of "drift_exit", which is 1 by default; any other ending is a probe error
 *   output  its standard output, without the white space around it
 *   sha256  the digest of that, in its place, if "env" has a secret
 *   binary  optional: true if that was not UTF-8 text, and `output` is only a likeness of it
 *   stderr  optional, unless it exited with 0: the end of its standard error */
#include <string.h>

#include "base/digest.h"
#include "checks/judge.h"
#include "checks/kinds.h"

/* The probe keeps no more output than this, so a longer `expect` could never match, and is
 * refused. */
#define EXPECT_BYTES_MAX 65536
/* A quotation must fit in a verdict's `expected` or `seen`, so a longer text is cut short. */
#define QUOTE_BYTES_MAX 120
#define QUOTE_LEAD_BYTES 40 /* How much of two long texts is shown before they part. */

#define ENV_VARIABLES_MAX 64
#define EXIT_STATUS_MAX 255

static int read_drift_exit(json_t **value, struct error *err)
{
    static const struct field status = {.type = FIELD_COUNT, .min = 1, .max = EXIT_STATUS_MAX};
    json_t *written = *value;
    *value = json_array();
    int rc = json_array_size(written) ? 0 : error_invalid(err, "name at least one exit status");
    for (size_t i = 0; rc == 0 && i < json_array_size(written); i++)
        rc = json_array_append_new(*value,
                                   schema_read_value(&status, json_array_get(written, i), err));
    json_decref(written);
    return rc;
}

static int check_env(json_t **value, struct error *err)
{
    const char *name;
    json_t *text;
    json_object_foreach(*value, name, text) {
        if (strpbrk(name, ".-") || strchr("0123456789", name[0]))
            error_invalid(err,
                          "\"%.100s\" is not the name of a variable; start with a letter, and "
                          "use letters, digits and _",
                          name);
        else if (text_starts_with(name, "MUSTER_"))
            error_invalid(err, "names that start with MUSTER_ are the agent's own");
        else
            continue;
        return error_within(err, name);
    }
    return 0;
}

static const struct field fields[] = {
    {.name = "run", .type = FIELD_ARGV, .flags = FIELD_REQUIRED | FIELD_INPUT | FIELD_PRIVATE},
    {.name = "expect", .flags = FIELD_MAY_BE_EMPTY, .max = EXPECT_BYTES_MAX},
    {.name = "drift_exit",
     .type = FIELD_LIST,
     .flags = FIELD_INPUT | FIELD_ADDED,
     .check = read_drift_exit},
    {.name = CHECK_ENV,
     .type = FIELD_MAP,
     .flags = FIELD_INPUT | FIELD_ADDED | FIELD_PRIVATE | FIELD_TAKES_SECRETS,
     .max = ENV_VARIABLES_MAX,
     .check = check_env},
    {0},
};

/* A YAML block ends in a newline, which trimmed output never does. */
static int bind(json_t *spec, struct error *err)
{
    (void)err;
    const char *expect = json_get_text(spec, "expect");
    if (expect) {
        size_t length = strlen(expect);
        expect = text_trim(expect, &length);
        if (json_get_flag(spec, CHECK_HAS_SECRET))
            json_put_text(spec, "sha256", digest_of(expect, length).hex);
        json_put(spec, "expect", json_stringn(expect, length));
    }
    return 0;
}

static bool starts_a_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

struct quote {
    char text[QUOTE_BYTES_MAX + 16];
};

/* Quote `text` from byte `from` on. Control characters are spelled out, as they may be the
 * difference. */
static struct quote quote(const char *text, size_t from)
{
    struct quote result = {"nothing"};
    if (!*text)
        return result;

    struct buf out = {0};
    buf_add_text(&out, from ? "\"..." : "\"");
    const char *c = text + from;
    for (; *c && (out.length < QUOTE_BYTES_MAX || !starts_a_character(*c)); c++) {
        if (*c == '\n' || *c == '\r' || *c == '\t')
            buf_add_text(&out, *c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\t");
        else if ((unsigned char)*c < ' ')
            buf_printf(&out, "\\x%02x", (unsigned)*c);
        else
            buf_add_char(&out, *c);
    }
    buf_add_text(&out, *c ? "...\"" : "\"");
    text_clean(result.text, sizeof(result.text), out.data, out.length);
    buf_fini(&out);
    return result;
}

/* Where to start quoting two texts so that their first difference shows. */
static size_t quote_start(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    if (a[same] == b[same] || same < 2 * QUOTE_LEAD_BYTES)
        return 0;
    size_t start = same - QUOTE_LEAD_BYTES;
    while (start > 0 && !starts_a_character(a[start]))
        start--;
    return start;
}

static void judge_output(const char *expect, const char *output, bool binary,
                         struct verdict *verdict)
{
    size_t start = quote_start(expect, output);
    struct quote expected = quote(expect, start), seen = quote(output, start);
    if (!binary && text_equal(expect, output))
        verdict_give(verdict, STATUS_IN_SYNC, "the command printed %s", seen.text);
    else
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the command printed %s%s, expected %s",
                     seen.text, binary ? " (not UTF-8 text)" : "", expected.text);
    verdict_add_expected_seen(verdict, expected.text, seen.text);
}

static void judge_withheld_output(json_t *spec, json_t *facts, struct verdict *verdict)
{
    bool same = json_equal(json_object_get(spec, "sha256"), json_object_get(facts, "sha256"));
    verdict_give(verdict, same ? STATUS_IN_SYNC : STATUS_OUT_OF_SYNC,
                 "the command %s what is expected (its output is withheld, since its env has a "
                 "secret)",
                 same ? "printed" : "did not print");
    verdict_add_expected_seen(verdict, "the expected output",
                              same ? "the expected output" : "other output");
}

static void judge_exit(int status, const char *said, struct verdict *verdict)
{
    char seen[sizeof("exit 255")];
    snprintf(seen, sizeof(seen), "exit %d", status);
    verdict_give(verdict, STATUS_OUT_OF_SYNC, "the command exited with %d, expected 0%s%s", status,
                 *said ? "; it printed " : "", *said ? quote(said, 0).text : "");
    verdict_add_expected_seen(verdict, "exit 0", seen);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    bool withheld = json_get_flag(spec, CHECK_HAS_SECRET);
    int64_t status = json_get_int(facts, "exit", -1);
    int64_t status_max = json_object_get(spec, "drift_exit") ? EXIT_STATUS_MAX : 1;
    const char *output = json_get_text(facts, withheld ? "sha256" : "output");
    const char *expect = json_get_text(spec, "expect");

    if (!output || status < 0 || status > status_max) {
        verdict_garbled(verdict);
    } else if (status != 0) {
        const char *said = *output ? output : json_get_text_or(facts, "stderr", "");
        judge_exit((int)status, withheld ? "" : said, verdict);
    } else if (expect && withheld) {
        judge_withheld_output(spec, facts, verdict);
    } else if (expect) {
        judge_output(expect, output, json_get_flag(facts, "binary"), verdict);
    } else {
        verdict_give(verdict, STATUS_IN_SYNC, "the command exited with 0");
        verdict_add_expected_seen(verdict, "exit 0", "exit 0");
    }
}

/* A complaint, or output that nobody expects, may quote the time and so differ at each run. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    bool output_counts = json_get_int(facts, "exit", -1) == 0 && json_object_get(spec, "expect");
    const char *key = json_get_flag(spec, CHECK_HAS_SECRET) ? "sha256" : "output";
    json_t *output = output_counts ? json_object_get(facts, key) : NULL;
    return json_pack("{sO* sO*}", "exit", json_object_get(facts, "exit"), "output", output);
}

const struct check_kind command_kind = {
    .name = "command",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .bind = bind,
    .judge = judge,
    .restorable_facts = restorable_facts,
};
