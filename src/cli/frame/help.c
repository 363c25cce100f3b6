#include "cli/frame/help.h"

#include "cli/frame/args.h"

#define FLAG_COLUMN_WIDTH 26

void help_add_flag(struct buf *out, const struct flag *flag)
{
    buf_printf(out, "--%s", flag->name);
    for (size_t i = 0; flag->words && flag->words[i]; i++)
        buf_printf(out, "%c%s", i ? '|' : ' ', flag->words[i]);
    if (flag->value)
        buf_printf(out, " %s", flag->value);
}

static void list_flags(FILE *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        struct buf name = {0};
        if (flag->letter)
            buf_printf(&name, "-%c, ", flag->letter);
        help_add_flag(&name, flag);
        if (name.length > FLAG_COLUMN_WIDTH)
            buf_printf(&name, "\n  %*s", FLAG_COLUMN_WIDTH, "");
        fprintf(out, "  %-*s  %s\n", FLAG_COLUMN_WIDTH, buf_text(&name), flag->help);
        buf_fini(&name);
    }
}

void help_add_synopsis(struct buf *out, const struct command *command)
{
    buf_printf(out, "muster %s", command->name);
    if (command->arguments)
        buf_printf(out, " %s", command->arguments);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (flag->required) {
            buf_add_char(out, ' ');
            help_add_flag(out, flag);
        }
    }
}

void help_usage(FILE *out, const struct command *command)
{
    struct buf synopsis = {0};
    help_add_synopsis(&synopsis, command);
    fprintf(out, "Usage: %s [FLAG...]\n", buf_text(&synopsis));
    buf_fini(&synopsis);
}

void help_command(FILE *out, const struct command *command)
{
    help_usage(out, command);
    fprintf(out, "\n%s.\n\nFlags:\n", command->summary);
    list_flags(out, command->flags);
    list_flags(out, common_flags);
    fprintf(out, "\nExample:\n  %s\n", command->example);
}

void help_overview(FILE *out, const struct command_table *table, const char *resource)
{
    const char *example = NULL;
    fprintf(out, "Usage: muster %s%sCOMMAND [FLAG...]\n\nCommands:\n", resource ? resource : "",
            resource ? " " : "");
    for (size_t i = 0; command_at(table, i); i++) {
        const struct command *command = command_at(table, i);
        if (resource && !command_verb(command, resource))
            continue;
        fprintf(out, "  %-19s %s\n", command->name, command->summary);
        if (!example)
            example = command->example;
    }
    fputs("\nFlags:\n", out);
    list_flags(out, common_flags);
    fprintf(out, "\nExample:\n  %s\n\n", example ? example : "");
    fputs("`muster help COMMAND` shows a command's flags. The controller is found through\n"
          "MUSTER_URL and MUSTER_TOKEN, or the client.yaml that MUSTER_CONFIG names.\n",
          out);
}
