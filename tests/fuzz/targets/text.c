/* Untrusted text: cleaning it, UTF-8, base64, counts, modes and owners. */
#include <sys/stat.h>

#include "base/base64.h"
#include "checks/values/mode.h"
#include "checks/values/owner.h"
#include "fuzz.h"

#define CLEAN_BYTES_MIN 4 /* Room for "...". */
#define CLEAN_BYTES_MAX 80

static void expect_clean(struct input input, size_t size)
{
    char *once = xmalloc(size), *twice = xmalloc(size);
    text_clean(once, size, input.bytes, input.length);
    assert(text_is_utf8(once, strlen(once)));
    for (const unsigned char *c = (unsigned char *)once; *c; c++)
        assert(*c >= ' ' && *c != 0x7f);
    text_clean(twice, size, once, strlen(once));
    assert(text_equal(once, twice));
    text_clean_lines(once, size, input.bytes, input.length);
    assert(text_is_utf8(once, strlen(once)) && !strpbrk(once, "\r\x1b"));
    free(once);
    free(twice);
}

/* What we call text goes into JSON unchecked. */
static void expect_jansson_agrees(struct input input)
{
    json_t *string = json_stringn(input.bytes, input.length);
    assert(text_is_utf8(input.bytes, input.length) ==
           (string && strlen(input.text) == input.length));
    json_decref(string);
}

static void try_base64(struct input input)
{
    struct error err = {0};
    struct buf bytes = {0};
    char *encoded = base64_encode(input.bytes, input.length);
    int rc = base64_decode(encoded, &bytes, &err);
    assert(rc == 0 && bytes.length == input.length);
    assert(memcmp(buf_text(&bytes), input.bytes, input.length) == 0);
    buf_truncate(&bytes, 0);
    if (succeeded(base64_decode(input.text, &bytes, &err) == 0, &err))
        assert(bytes.length <= input.length / 4 * 3);
    free(encoded);
    buf_fini(&bytes);
}

/* Whether a text is a mode does not depend on the file. */
static void try_mode(const char *text, unsigned before)
{
    unsigned file = before, folder = ~before & ALLPERMS;
    assert(mode_apply(text, false, &file) == mode_apply(text, true, &folder));
    assert(file <= ALLPERMS && folder <= ALLPERMS && (!mode_is_octal(text) || file == folder));
}

static void try_owner(const char *text)
{
    struct error err = {0};
    struct owner owner;
    if (!succeeded(owner_parse(text, &owner, &err) == 0, &err))
        return;
    char separator = owner_split_at_dot(&owner) ? '.' : ':';
    char *again = owner.group[0] || owner.login_group
                      ? xasprintf("%s%c%s", owner.user, separator, owner.group)
                      : xstrdup(owner.user);
    assert(text_equal(again, text));
    free(again);
}

void fuzz(struct input input)
{
    struct rng rng = rng_of(input);
    expect_clean(input, (size_t)rng_between(&rng, CLEAN_BYTES_MIN, CLEAN_BYTES_MAX));
    expect_jansson_agrees(input);
    try_base64(input);
    try_mode(input.text, (unsigned)rng_between(&rng, 0, ALLPERMS));
    try_owner(input.text);

    struct error err = {0};
    int64_t count;
    if (succeeded(text_to_count(input.text, 1, INT64_MAX, &count, &err) == 0, &err))
        assert((uint64_t)count == strtoull(input.text, NULL, 10));
}
