/* muster: the command line of the controller's API. */
#include <errno.h>

#include "cli/commands.h"
#include "cli/frame/args.h"
#include "cli/frame/help.h"
#include "cli/output/terminal.h"

static int run(char **argv, struct call *call)
{
    const char *resource;
    if (args_parse(&muster_commands, argv, call, &resource) < 0)
        return EXIT_USAGE;

    if (json_get_flag(call->flags, "version")) {
        puts("muster " MUSTER_VERSION);
    } else if (json_get_flag(call->flags, "help")) {
        if (call->command)
            help_command(stdout, call->command);
        else
            help_overview(stdout, &muster_commands, resource);
    } else if (!call->command) {
        help_overview(stderr, &muster_commands, resource);
        return usage_error(call->err, "name one of these commands");
    } else {
        return call->command->run(call);
    }
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    json_setup();
    terminal_setup();
    struct error err = {0};
    struct call call = {
        .arguments = json_array(), .flags = json_object(), .client = client_new(), .err = &err};

    int status = run(argv + (argc > 0), &call);
    progress_clear();
    /* An export cut short by a full disk must not look like a good one. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        status = error_from_errno(&err, errno, "cannot write the output");
    if (status < 0 || status == EXIT_USAGE)
        print_note("muster: %s", err.text);
    if (status == EXIT_USAGE && call.command) {
        help_usage(stderr, call.command);
        print_note("Example: %s", call.command->example);
    }

    client_free(call.client);
    json_decref(call.arguments);
    json_decref(call.flags);
    return status < 0 ? EXIT_FAILED : status;
}
