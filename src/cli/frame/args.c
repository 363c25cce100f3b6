/* getopt_long() is not used: it takes any prefix for a flag, so each new flag could break a script,
 * and it needs the command's flags before the command has been found. */
#include "cli/frame/args.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Of one command, with the common ones. A longer table fails an assertion. */
#define FLAGS_MAX 48

const struct flag common_flags[] = {
    {"output", .help = "how to print the result (default table)", .words = WORDS("table", "json"),
     .letter = 'o'},
    {"help", .help = "show help", .type = FLAG_SWITCH, .letter = 'h'},
    {"version", .help = "show the version", .type = FLAG_SWITCH},
    {0},
};

static const struct flag early_flags[] = {REGION_FLAG, {0}};

static const char *key_of(const struct flag *flag)
{
    return flag->stored_as ? flag->stored_as : flag->name;
}

/* `word` is "--name", "--name=value", "-x" or "-xvalue". *attached is the value, or NULL. */
static const struct flag *find_flag(const struct call *call, const char *word,
                                    const char **attached)
{
    const struct flag *tables[] = {call->command ? call->command->flags : early_flags,
                                   common_flags};
    const char *names[FLAGS_MAX + 1] = {0};
    const struct flag *found = NULL;
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long;
    char *name = xstrndup(start, strcspn(start, "="));

    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (const struct flag *flag = tables[i]; flag && flag->name; flag++) {
            assert(count < FLAGS_MAX);
            names[count++] = flag->name;
            if (!found && (is_long ? text_equal(flag->name, name) : flag->letter == *start))
                found = flag;
        }
    }
    if (!is_long && text_find(names, name) >= 0) {
        error_invalid(call->err, "write --%s, with two dashes", name);
        found = NULL;
    } else if (!found) {
        error_unknown_word(call->err, "flag", name, names);
    }

    const char *rest = start + (is_long ? strlen(name) : 1);
    *attached = *rest ? rest + (*rest == '=') : NULL;
    free(name);
    return found;
}

static json_t *read_value(const struct flag *flag, const char *text, struct error *err)
{
    int64_t number;
    if (flag->words && text_find(flag->words, text) < 0) {
        error_unknown_word(err, "value", text, flag->words);
        return NULL;
    }
    if (flag->type == FLAG_COUNT || flag->type == FLAG_AMOUNT ||
        (flag->type == FLAG_SHARE && !strchr(text, '%'))) {
        int64_t least = flag->type == FLAG_COUNT ? 1 : 0;
        return text_to_count(text, least, INT32_MAX, &number, err) < 0 ? NULL
                                                                       : json_integer(number);
    }
    if (flag->type == FLAG_DURATION && duration_parse(text, &number, err) < 0)
        return NULL;
    return json_text(text);
}

static int store_value(struct call *call, const struct flag *flag, const char *text)
{
    json_t *value = read_value(flag, text, call->err);
    if (!value)
        return error_prefix(call->err, "--%s", flag->name);

    json_t *earlier = json_object_get(call->flags, key_of(flag));
    if (flag->type == FLAG_LIST && earlier) {
        json_array_append_new(earlier, value);
    } else if (earlier && !json_equal(earlier, value)) {
        /* Letting the last one win would drop a file or widen a selection unnoticed. */
        json_decref(value);
        return error_invalid(call->err, "--%s is given twice; keep one", flag->name);
    } else {
        json_put(call->flags, key_of(flag),
                 flag->type == FLAG_LIST ? json_pack("[o]", value) : value);
    }
    return 0;
}

/* Returns how many words it took. */
static int read_flag(struct call *call, char **words)
{
    const char *attached;
    const struct flag *flag = find_flag(call, words[0], &attached);
    if (!flag)
        return -1;
    if (flag->type == FLAG_SWITCH) {
        json_put_flag(call->flags, flag->name, true);
        return attached ? error_invalid(call->err, "--%s takes no value", flag->name) : 1;
    }
    if (!attached && (!words[1] || text_starts_with(words[1], "--")))
        return error_invalid(call->err, "--%s needs a value", flag->name);
    if (store_value(call, flag, attached ? attached : words[1]) < 0)
        return -1;
    return attached ? 1 : 2;
}

static int read_word(const struct command_table *table, struct call *call, const char *word,
                     const char **resource)
{
    if (call->command && !text_equal(call->command->name, *resource))
        return json_array_append_new(call->arguments, json_text(word));
    if (text_equal(word, "help")) {
        json_put_flag(call->flags, "help", true);
        return 0;
    }
    if (!*resource && command_is_resource(table, word)) {
        *resource = word;
        call->command = command_find(table, word); /* It may need no verb, as `history`. */
        return 0;
    }
    char *name = *resource ? xasprintf("%s %s", *resource, word) : xstrdup(word);
    call->command = command_find(table, name);
    free(name);
    return call->command ? 0 : command_refuse(table, *resource, word, call->err);
}

static int check_complete(const struct call *call)
{
    const char *pattern = call->command->arguments ? call->command->arguments : "";
    size_t given = json_array_size(call->arguments), allowed = 0;
    for (const char *word = pattern; *word; allowed++) {
        int length = (int)strcspn(word, " ");
        if (allowed >= given && *word != '[')
            return error_invalid(call->err, "%.*s is missing", length, word);
        word += length + (word[length] == ' ');
    }
    if (given > allowed && !strstr(pattern, "..."))
        return error_invalid(call->err, "unexpected argument \"%s\"", call_argument(call, allowed));

    const char *attached;
    if (json_object_get(call->flags, REGION_FLAG_NAME) &&
        !find_flag(call, "--" REGION_FLAG_NAME, &attached))
        return -1;
    for (const struct flag *flag = call->command->flags; flag && flag->name; flag++) {
        if (flag->required && !json_object_get(call->flags, key_of(flag)))
            return error_invalid(call->err, "--%s is missing", flag->name);
    }
    return 0;
}

int args_parse(const struct command_table *table, char **argv, struct call *call,
               const char **resource)
{
    bool flags_ended = false;
    *resource = NULL;
    for (int taken; *argv; argv += taken) {
        taken = 1;
        if (!flags_ended && text_equal(*argv, "--"))
            flags_ended = true;
        else if (!flags_ended && (*argv)[0] == '-' && (*argv)[1])
            taken = read_flag(call, argv);
        else if (read_word(table, call, *argv, resource) < 0)
            return -1;
        if (taken < 0)
            return -1;
    }
    call->json = text_equal(json_get_text(call->flags, "output"), "json");
    bool runs = !json_get_flag(call->flags, "help") && !json_get_flag(call->flags, "version");
    return call->command && runs ? check_complete(call) : 0;
}
