#include "core/spec/template.h"

#include <stdlib.h>
#include <string.h>

#include "checks/check.h"
#include "core/spec/expand.h"

/* A shell's ${vars.x:-1} is not. */
static bool is_ours(const char *name)
{
    struct error ignored;
    return name && variable_is_known(name) && name_check("", name, &ignored) == 0;
}

/* Find the first reference to a variable of ours, escaped or not. */
static bool find_ours(const char *text, struct reference *found)
{
    while (reference_find(text, found)) {
        if (is_ours(found->name))
            return true;
        free(found->name);
        text = strchr(found->start, '{'); /* One of ours may lie within it. */
    }
    return false;
}

json_t *template_render(const char *text, const struct target_info *target, enum secret_form form,
                        struct error *err)
{
    struct buf out = {0};
    int rc = 0;
    for (struct reference found;
         rc == 0 && out.length <= CHECK_CONTENT_BYTES_MAX && find_ours(text, &found);
         text = found.end) {
        buf_add(&out, text, (size_t)(found.start - text));
        if (found.escaped)
            buf_add_text(&out, "${");
        else
            rc = variable_add(&out, found.name, target, form, err);
        free(found.name);
    }
    buf_add_text(&out, text);
    if (rc == 0 && out.length > CHECK_CONTENT_BYTES_MAX)
        rc = error_invalid(err, "with its variables expanded, it exceeds the limit of %s",
                           count_of(CHECK_CONTENT_BYTES_MAX, "byte").text);

    /* Every piece has come out of a JSON string, and so is UTF-8. */
    json_t *result = rc == 0 ? json_stringn_nocheck(out.data, out.length) : NULL;
    buf_fini(&out);
    return result;
}

static size_t count_newlines(const char *from, const char *to)
{
    size_t count = 0;
    for (; from < to; from++)
        count += *from == '\n';
    return count;
}

void template_list_names(const char *file, const char *text, json_t *names)
{
    size_t line = 1;
    for (struct reference found; find_ours(text, &found); text = found.end) {
        line += count_newlines(text, found.start);
        if (!found.escaped && !json_object_get(names, found.name))
            json_put(names, found.name, json_sprintf("%s:%zu", file, line));
        free(found.name);
    }
}

/* The variable that a name was probably meant to be, or NULL. A shell's ${HOST} and ${hostname}
 * are common, so a name without a dot has to be very close. */
static const char *probably_meant(const char *name)
{
    static const char *const prefixes[] = {"vars", "labels", "secrets"};
    static const char *const forms[] = {"vars.KEY", "labels.KEY", "secrets.NAME"};
    static const char *const whole[] = {"address", "subcloud", "host"};

    size_t length = strlen(name);
    name = text_trim(name, &length);
    const char *dot = memchr(name, '.', length), *meant = NULL;
    char *word = xstrndup(name, dot ? (size_t)(dot - name) : length);
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
        struct guess guess = {.word = word};
        guess_offer(&guess, dot ? prefixes[i] : whole[i]);
        bool is_near =
            dot || (strlen(word) > strlen("hosts") && guess.distance <= 1 && word[0] >= 'a');
        if (text_equal(word, dot ? prefixes[i] : whole[i]) || (guess.best && is_near))
            meant = dot ? forms[i] : whole[i];
    }
    free(word);
    return meant;
}

/* One that lacks its `}` runs on to some later one, so only its own line is shown. */
static int shown_length(const struct reference *reference)
{
    size_t whole = (size_t)(reference->end - reference->start),
           line = strcspn(reference->start, "\n");
    return (int)(line < whole ? line : whole);
}

char *template_find_near_miss(const char *file, const char *text)
{
    char *sentence = NULL;
    const char *at = text;
    for (struct reference found; !sentence && reference_find(at, &found);
         at = strchr(found.start, '{')) {
        bool is_other = found.name && !found.escaped && !is_ours(found.name);
        const char *meant = is_other ? probably_meant(found.name) : NULL;
        if (meant)
            sentence = xasprintf("%s:%zu: %.*s stays as it is; did you mean ${%s}?", file,
                                 1 + count_newlines(text, found.start), shown_length(&found),
                                 found.start, meant);
        free(found.name);
    }
    return sentence;
}
