/* Text with variables. The check at apply misses no mistake of form, and any text can be escaped.
 */
#include "core/spec/expand.h"

#include "example_host.h"
#include "fuzz.h"

static void expect_escapable(const char *plain)
{
    struct buf escaped = {0};
    for (const char *c = plain; *c; c++) {
        if (text_starts_with(c, "${"))
            buf_add_char(&escaped, '$');
        buf_add_char(&escaped, *c);
    }
    json_t *written = json_text(buf_text(&escaped));
    json_t *expanded = expand(written, example_host(), &(struct error){0});
    assert(text_equal(json_string_value(expanded), plain));
    json_decref(expanded);
    json_decref(written);
    buf_fini(&escaped);
}

void fuzz(struct input input)
{
    struct error err = {0};
    json_t *text = json_text(input.text), *argv = json_pack("[s[O]]", "run", text);
    bool well_formed = succeeded(expand_check(argv, SECRETS_REFUSED, &err) == 0, &err);
    json_t *expanded = expand(argv, example_host(), &err);
    assert(well_formed ? expanded || strstr(err.text, "has no value here") : !expanded);
    succeeded(expanded, &err);
    assert(expand_is_needed(argv) || json_equal(expanded, argv));
    expect_escapable(json_string_value(text));
    json_decref(expanded);
    json_decref(argv);
    json_decref(text);
}
