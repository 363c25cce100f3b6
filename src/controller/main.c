#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "controller/controller.h"

#define EXIT_USAGE 2

static int perform(const struct options *options, struct error *err)
{
    switch (options->errand) {
    case ERRAND_SERVE:
        return controller_serve(options, err);
    case ERRAND_RESET_ADMIN_TOKEN:
        return controller_reset_admin_token(options, err);
    case ERRAND_HELP:
        options_print_help(stdout);
        break;
    case ERRAND_VERSION:
        puts("musterd " MUSTER_VERSION);
        break;
    }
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
