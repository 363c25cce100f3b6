#include "cli/commands.h"
#include "cli/frame/args.h"
#include "cli/frame/help.h"
#include "reference.h"

/* `before` and `after` are roff. The text is escaped so that it can be copied from the page. */
static void print_text(const char *before, const char *text, const char *after)
{
    printf("%s\\&", before);
    for (const char *c = text; *c; c++) {
        const char *escape = *c == '-'    ? "\\-"
                             : *c == '\\' ? "\\e"
                             : *c == '\'' ? "\\(aq"
                             : *c == '`'  ? "\\(ga"
                             : *c == '"'  ? "\\(dq"
                                          : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*c);
    }
    puts(after);
}

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        struct buf name = {0};
        if (flag->letter)
            buf_printf(&name, "-%c, ", flag->letter);
        help_add_flag(&name, flag);
        print_text(".TP\n.B ", buf_text(&name), "");
        print_text("", flag->help, "");
        buf_fini(&name);
    }
}

static void print_command(const struct command *command)
{
    struct buf synopsis = {0};
    help_add_synopsis(&synopsis, command);
    print_text(".SS ", buf_text(&synopsis), "");
    print_text("", command->summary, ".");
    print_flags(command->flags);
    print_text(".TP\nExample:\n", command->example, "");
    buf_fini(&synopsis);
}

void man_print(void)
{
    puts(".TH MUSTER 1 \"\" \"muster " MUSTER_VERSION "\" \"User Commands\"\n"
         ".ad l\n"
         ".nh\n"
         ".SH NAME\n"
         "muster \\- see and change a fleet through its Muster controller\n"
         ".SH SYNOPSIS\n"
         ".B muster\n"
         ".IR COMMAND \" [\" FLAG ...]\n"
         ".SH FLAGS OF EVERY COMMAND");
    print_flags(common_flags);
    puts(".SH COMMANDS");
    for (size_t i = 0; command_at(&muster_commands, i); i++)
        print_command(command_at(&muster_commands, i));
}
