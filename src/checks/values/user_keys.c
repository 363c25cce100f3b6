#include "checks/values/user_keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"

#define BLANKS " \t\r\n"
#define FIELD_HEAD_BYTES 4

/* A part of a line. */
struct word {
    const char *text;
    size_t length;
};

struct key_line {
    struct word options, type, base64;
};

/* The length of `text` up to the first of `ends` that is not within double quotes. */
static size_t span_outside_quotes(const char *text, const char *ends)
{
    size_t i = 0;
    for (bool quoted = false; text[i] && (quoted || !strchr(ends, text[i])); i++) {
        if (text[i] == '\\' && text[i + 1] == '"')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
    }
    return i;
}

static struct word first_word(const char *text)
{
    text += strspn(text, BLANKS);
    return (struct word){text, span_outside_quotes(text, BLANKS)};
}

static struct word word_after(struct word word)
{
    return first_word(word.text + word.length);
}

/* A key of any type is a row of fields, each after its length, and the first repeats the type. So
 * a key that was cut short is noticed, and new types need no list. */
static bool has_fields_of(struct word type, const unsigned char *bytes, size_t left)
{
    size_t count = 0;
    for (; left >= FIELD_HEAD_BYTES; count++) {
        size_t length = 0;
        for (int i = 0; i < FIELD_HEAD_BYTES; i++, left--)
            length = length << 8 | *bytes++;
        if (length > left ||
            (count == 0 && (length != type.length || memcmp(bytes, type.text, length) != 0)))
            return false;
        bytes += length;
        left -= length;
    }
    return left == 0 && count > 1;
}

static bool starts_a_key(struct word type)
{
    struct word base64 = word_after(type);
    char *text = xstrndup(base64.text, base64.length);
    struct buf bytes = {0};
    struct error ignored;
    bool is_key = base64_decode(text, &bytes, &ignored) == 0 &&
                  has_fields_of(type, (const unsigned char *)bytes.data, bytes.length);
    buf_fini(&bytes);
    free(text);
    return is_key;
}

static bool split_line(const char *line, struct key_line *key)
{
    struct word first = first_word(line);
    bool has_options = !starts_a_key(first);
    key->options = (struct word){first.text, has_options ? first.length : 0};
    key->type = has_options ? word_after(first) : first;
    key->base64 = word_after(key->type);
    return !has_options || starts_a_key(key->type);
}

static void add_word(struct buf *line, struct word word)
{
    if (line->length && word.length)
        buf_add_char(line, ' ');
    buf_add(line, word.text, word.length);
}

static void add_key(struct buf *line, const struct key_line *key)
{
    add_word(line, key->options);
    add_word(line, key->type);
    add_word(line, key->base64);
}

bool ssh_key_digest(const char *line, struct digest *digest)
{
    struct key_line key;
    if (!split_line(line, &key))
        return false;
    struct buf clean = {0};
    add_key(&clean, &key);
    *digest = digest_of(clean.data, clean.length);
    buf_fini(&clean);
    return true;
}

enum option_form {
    OPTION_FLAG,
    OPTION_SWITCH, /* A flag that may have "no-" before it. */
    OPTION_VALUE,  /* NAME="VALUE", at most once. */
    OPTION_VALUES, /* The same, any number of times. */
};

static const struct {
    const char *name;
    enum option_form form;
} known_options[] = {
    {"agent-forwarding", OPTION_SWITCH},
    {"cert-authority", OPTION_FLAG},
    {"command", OPTION_VALUE},
    {"environment", OPTION_VALUES},
    {"expiry-time", OPTION_VALUES},
    {"from", OPTION_VALUE},
    {"permitlisten", OPTION_VALUES},
    {"permitopen", OPTION_VALUES},
    {"port-forwarding", OPTION_SWITCH},
    {"principals", OPTION_VALUE},
    {"pty", OPTION_SWITCH},
    {"restrict", OPTION_FLAG},
    {"touch-required", OPTION_SWITCH},
    {"tunnel", OPTION_VALUES},
    {"user-rc", OPTION_SWITCH},
    {"verify-required", OPTION_SWITCH},
    {"x11-forwarding", OPTION_SWITCH},
};

/* Take `start` off the front of a word, in any case, if it is there. */
static bool skip(struct word *word, const char *start)
{
    size_t length = strlen(start);
    if (length > word->length || strncasecmp(word->text, start, length) != 0)
        return false;
    *word = (struct word){word->text + length, word->length - length};
    return true;
}

/* Whether the first quote that has no backslash before it ends the word. */
static bool ends_at_quote(struct word word)
{
    size_t i = 0;
    while (i < word.length && word.text[i] != '"')
        i += text_starts_with(word.text + i, "\\\"") ? 2 : 1;
    return i + 1 == word.length;
}

static bool is_option(struct word word, const char *name, enum option_form form)
{
    if (form == OPTION_SWITCH)
        skip(&word, "no-");
    if (!skip(&word, name))
        return false;
    if (form == OPTION_FLAG || form == OPTION_SWITCH)
        return word.length == 0;
    return skip(&word, "=\"") && ends_at_quote(word);
}

/* The place of a word in `known_options`, or -1. */
static int find_option(struct word word)
{
    for (size_t i = 0; i < ARRAY_LEN(known_options); i++) {
        if (is_option(word, known_options[i].name, known_options[i].form))
            return (int)i;
    }
    return -1;
}

/* sshd passes over a line with options that it cannot take, which would lock the user out. */
static int check_options(struct word options, struct error *err)
{
    json_t *seen = json_object();
    int rc = 0;
    for (size_t at = 0; rc == 0 && at < options.length;) {
        struct word word = {options.text + at, span_outside_quotes(options.text + at, "," BLANKS)};
        int i = find_option(word);
        if (i < 0)
            rc = error_invalid(err, "what comes before the key is not a list of sshd's options, "
                                    "such as restrict,from=\"192.0.2.1\"");
        else if (known_options[i].form == OPTION_VALUE &&
                 json_get_flag(seen, known_options[i].name))
            rc = error_invalid(err, "sshd takes the option %s only once", known_options[i].name);
        else
            json_put_flag(seen, known_options[i].name, true);
        at += word.length + 1;
    }
    if (rc == 0 && json_get_flag(seen, "principals") && !json_get_flag(seen, "cert-authority"))
        rc = error_invalid(err, "sshd takes the option principals only with cert-authority");
    json_decref(seen);
    return rc;
}

/* YAML folds lines together, and the second key would then pass for a comment. */
static bool has_second_key(const struct key_line *key)
{
    for (struct word word = word_after(key->base64); word.length; word = word_after(word)) {
        if (starts_a_key(word))
            return true;
    }
    return false;
}

/* `key` is NULL if the line holds none. */
static int check_line(const char *line, const struct key_line *key, struct error *err)
{
    if (strstr(line, "PRIVATE KEY-----") || text_starts_with(line, "PuTTY-User-Key-File"))
        return error_invalid(err, "this is a private key; give the line of its .pub file instead");
    if (text_starts_with(line, "---- BEGIN SSH2"))
        return error_invalid(err, "this key is not in OpenSSH's form; `ssh-keygen -i` converts it");
    for (const char *c = line; *c; c++) {
        if (iscntrl((unsigned char)*c) && *c != '\t')
            return error_invalid(err, "a key must be one line; give each key an item of its own");
    }
    if (!key)
        return error_invalid(err, "this is not a whole public key; give the line of a .pub file, "
                                  "such as \"ssh-ed25519 AAAAC3Nz... name\"");
    if (check_options(key->options, err) < 0)
        return -1;
    if (has_second_key(key))
        return error_invalid(err, "this line holds two keys; give each key an item of its own");
    return 0;
}

json_t *ssh_key_read(const char *pasted, struct error *err)
{
    if (text_starts_with(pasted, BYTE_ORDER_MARK))
        pasted += strlen(BYTE_ORDER_MARK);
    size_t length = strlen(pasted);
    pasted = text_trim(pasted, &length);
    char *line = xstrndup(pasted, length);

    struct key_line key;
    json_t *result = NULL;
    bool is_key = split_line(line, &key);
    if (check_line(line, is_key ? &key : NULL, err) == 0) {
        struct buf clean = {0};
        const char *comment = word_after(key.base64).text;
        add_key(&clean, &key);
        add_word(&clean, (struct word){comment, strlen(comment)});
        result = json_text(clean.data);
        buf_fini(&clean);
    }
    free(line);
    return result;
}
