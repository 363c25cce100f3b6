#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "swarm/swarm.h"
#include "sys/options.h"

static const char help[] =
    "Usage: muster-swarm --state DIR --join TOKEN --count N [OPTION...]\n"
    "Load a controller with N agents, on the real protocol but with in-memory hosts.\n"
    "\n"
    "  --state DIR    where the agents keep their keys and identities\n"
    "  --join TOKEN   a token for a group, with N uses; also read from MUSTER_JOIN.\n"
    "                 Not needed once all have joined\n"
    "  --count N      how many agents\n"
    "  --site-size N  how many of them share a subcloud, as host-1 to host-N (default: 1)\n"
    "  --prefix NAME  the subclouds are NAME-1, NAME-2 and so on (default: sim)\n"
    "  --hosts FILE   what the hosts hold, reread on SIGHUP:\n"
    "                 {\"files\": {\"/etc/motd\": \"hello\\n\"}, \"packages\": {\"vim\": \"9.0\",\n"
    "                  \"telnet\": null}, \"delay_ms\": 200}\n"
    "                 In a file's content, ${subcloud} and ${host} are each host's own names\n"
    "  --log-fixes    log each fix that a host runs, with its input\n"
    "  --help, --version\n"
    "\n"
    "Otherwise every file is absent and every package is at version 1.0. The hosts know the\n"
    "commands true, false, echo and sleep, and sh -c of those and exit, joined by ; or &&.\n"
    "\n"
    "Example:\n"
    "  muster-swarm --state swarm --count 1000 \\\n"
    "      --join \"$(muster join-token create --group default --uses 1000)\"\n";

static const struct option flags[] = {
    {"state", required_argument, NULL, 's'},  {"join", required_argument, NULL, 'j'},
    {"count", required_argument, NULL, 'c'},  {"site-size", required_argument, NULL, 'z'},
    {"prefix", required_argument, NULL, 'p'}, {"hosts", required_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},         {"version", no_argument, NULL, 'v'},
    {"log-fixes", no_argument, NULL, 'l'},    {0},
};

static size_t read_count(const char *flag, const char *text)
{
    struct error err;
    int64_t count = 0;
    if (text_to_count(text, 1, SWARM_COUNT_MAX, &count, &err) < 0) {
        error_prefix(&err, "%s", flag);
        options_refuse(err.text);
    }
    return (size_t)count;
}

/* Returns the argument of --join, or NULL. */
static char *read_flags(int argc, char **argv, struct swarm_options *options)
{
    struct error err;
    char *join = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 's':
            options->state = optarg;
            break;
        case 'j':
            join = optarg;
            break;
        case 'c':
            options->count = read_count("--count", optarg);
            break;
        case 'z':
            options->site_size = read_count("--site-size", optarg);
            break;
        case 'p':
            options->prefix = optarg;
            break;
        case 'f':
            options->hosts_path = optarg;
            break;
        case 'l':
            options->log_fixes = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("muster-swarm " MUSTER_VERSION);
            exit(EXIT_SUCCESS);
        default:
            options_refuse(NULL);
        }
    }
    if (optind < argc)
        options_refuse("it takes only options; a token goes after --join");
    if (!options->state || !options->state[0] || options->count == 0)
        options_refuse("--state DIR and --count N are required");
    if (name_check("prefix", options->prefix, &err) < 0)
        options_refuse(err.text);
    return join;
}

int main(int argc, char **argv)
{
    json_setup();
    struct swarm_options options = {.prefix = "sim", .site_size = 1};
    char *token = options_take_secret(read_flags(argc, argv, &options), "MUSTER_JOIN");
    options.token = token;

    struct error err;
    int rc = swarm_run(&options, &err);
    if (rc < 0)
        fprintf(stderr, "muster-swarm: %s\n", err.text);
    free(token);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
