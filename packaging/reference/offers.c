#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/frame/args.h"
#include "reference.h"

/* The table is an object. Its keys are starts of a command line; each has an object of the words
 * that may come next, with their descriptions. */
static json_t *offers_after(json_t *table, const char *line)
{
    if (!json_object_get(table, line))
        json_put(table, line, json_object());
    return json_object_get(table, line);
}

/* `pattern` is what help calls a value or the arguments, or NULL. */
static void offer_paths(json_t *offers, const char *pattern)
{
    if (pattern && (strstr(pattern, "FILE") || strstr(pattern, "DIR") || strstr(pattern, ".pem")))
        json_put_text(offers, "/", "");
}

static void add_flag(json_t *table, const char *line, const char *word, const struct flag *flag)
{
    /* A command's own flag hides a common one of the same name. */
    if (json_object_get(offers_after(table, line), word))
        return;
    json_put_text(offers_after(table, line), word, flag->help);
    if (flag->type == FLAG_SWITCH)
        return;
    char *with_flag = xasprintf("%s %s", line, word);
    json_t *values = offers_after(table, with_flag);
    for (size_t i = 0; flag->words && flag->words[i]; i++)
        json_put_text(values, flag->words[i], "");
    offer_paths(values, flag->value);
    free(with_flag);
}

static void add_flags(json_t *table, const char *line, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        char *word = xasprintf("--%s", flag->name);
        add_flag(table, line, word, flag);
        if (flag->letter)
            add_flag(table, line, (const char[]){'-', flag->letter, '\0'}, flag);
        free(word);
    }
}

static void add_command(json_t *table, const struct command *command)
{
    const char *space = strchr(command->name, ' ');
    char *first = xstrndup(command->name, strcspn(command->name, " "));
    char *start = xasprintf("muster %s", first), *line = xasprintf("muster %s", command->name);
    json_put_text(offers_after(table, "muster"), first, space ? "" : command->summary);
    if (space)
        json_put_text(offers_after(table, start), space + 1, command->summary);
    offer_paths(offers_after(table, line), command->arguments);
    add_flags(table, line, command->flags);
    add_flags(table, line, common_flags);
    free(line);
    free(start);
    free(first);
}

static void print_offer(const char *word, const char *description)
{
    printf(" '%s%s", word, description[0] ? ":" : "");
    for (const char *c = description; *c; c++) {
        if (*c == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*c);
    }
    putchar('\'');
}

static void print_case(const char *line, json_t *offers)
{
    const char *word;
    json_t *description;
    printf("    '%s')%s", line, json_object_size(offers) ? " printf '%s\\n'" : "");
    json_object_foreach(offers, word, description)
        print_offer(word, json_string_value(description));
    puts(" ;;");
}

void offers_print(void)
{
    json_t *table = json_object(), *offers;
    for (size_t i = 0; command_at(&muster_commands, i); i++)
        add_command(table, command_at(&muster_commands, i));
    add_flags(table, "muster", common_flags);

    const char *line;
    puts("_muster_offers() {\n    case $1 in");
    json_object_foreach(table, line, offers)
        print_case(line, offers);
    puts("    *) return 1 ;;\n    esac\n}");
    json_decref(table);
}
