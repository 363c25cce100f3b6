#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "controller/controller.h"
#include "sys/options.h"

static int perform(const struct options *options, struct error *err)
{
    if (options->mode == MODE_HELP)
        options_print_help(stdout);
    else if (options->mode == MODE_VERSION)
        puts("musterd " MUSTER_VERSION);
    else
        return controller_run(options, err);
    return 0;
}

int main(int argc, char **argv)
{
    json_setup();
    umask(0077);
    /* A peer that has gone, or a file that may not grow, fails one write and nothing else. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int status = EXIT_SUCCESS;
    struct options options;
    struct error err;
    if (options_parse(&options, argc, argv, &err) < 0) {
        fprintf(stderr, "musterd: %s\nSee musterd --help.\n", err.text);
        status = EXIT_USAGE;
    } else if (perform(&options, &err) < 0) {
        fprintf(stderr, "musterd: %s\n", err.text);
        status = EXIT_FAILURE;
    }
    options_fini(&options);
    return status;
}
