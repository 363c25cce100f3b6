#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/agent.h"
#include "base/json.h"
#include "base/log.h"
#include "link/wire/token.h"
#include "sys/file.h"
#include "sys/options.h"

static const char help[] =
    "Usage: muster-agent --state DIR [--join TOKEN] [OPTION]...\n"
    "Connect this host to a Muster controller, and tell it what its checks find here.\n"
    "\n"
    "  --state DIR           where the agent keeps its key and identity\n"
    "  --join TOKEN          from `muster join-token create`; also read from MUSTER_JOIN.\n"
    "                        Once joined, only its CA counts, if that is a new one\n"
    "  --join-file FILE      read the token from this file, if it exists\n"
    "  --name HOST           join under this name (default: the host name)\n"
    "  --subcloud NAME       the subcloud to join, with a token made for a group\n"
    "  --root DIR            prefix of every path that a check names (default: /)\n"
    "  --read-only           refuse every command and fix from the controller\n"
    "  --reboot-command CMD  how to reboot this host\n"
    "  --saved-age D         how long to keep what fixes replace, for undo (default: 7d)\n"
    "  --saved-size SIZE     how much of that to keep, such as 500MiB (default: 1GiB)\n"
    "  --help, --version\n"
    "\n"
    "Example:\n"
    "  muster-agent --state /var/lib/muster-agent --join muster1.Jx3...\n";

static const struct option flags[] = {
    {"state", required_argument, NULL, 's'},
    {"join", required_argument, NULL, 'j'},
    {"join-file", required_argument, NULL, 'f'},
    {"name", required_argument, NULL, 'n'},
    {"subcloud", required_argument, NULL, 'c'},
    {"root", required_argument, NULL, 'r'},
    {"read-only", no_argument, NULL, 'o'},
    {"reboot-command", required_argument, NULL, 'b'},
    {"saved-age", required_argument, NULL, 'a'},
    {"saved-size", required_argument, NULL, 'z'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {0},
};

static void read_limit(const char *flag, int (*parse)(const char *, int64_t *, struct error *),
                       int64_t *limit)
{
    struct error err;
    if (parse(optarg, limit, &err) < 0) {
        error_prefix(&err, "%s", flag);
        options_refuse(err.text);
    }
}

/* Returns the argument of --join, or NULL. */
static char *read_flags(int argc, char **argv, struct agent_options *options,
                        const char **join_file)
{
    char *join = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 's':
            options->state = optarg;
            break;
        case 'j':
            join = optarg;
            break;
        case 'f':
            *join_file = optarg;
            break;
        case 'n':
            options->host = optarg;
            break;
        case 'c':
            options->subcloud = optarg;
            break;
        case 'r':
            options->root = optarg;
            break;
        case 'o':
            options->read_only = true;
            break;
        case 'b':
            options->reboot_command = optarg;
            break;
        case 'a':
            read_limit("--saved-age", duration_parse, &options->saved_limits.age_ms);
            break;
        case 'z':
            read_limit("--saved-size", text_to_bytes, &options->saved_limits.bytes);
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("muster-agent " MUSTER_VERSION);
            exit(EXIT_SUCCESS);
        default:
            options_refuse(NULL);
        }
    }
    if (optind < argc) /* Not quoted: it may well be a token. */
        options_refuse("it takes only options; a token goes after --join");
    if (!options->state || !options->state[0])
        options_refuse("--state DIR is required");
    return join;
}

/* Returns NULL if the file has no token, which stops only an agent that has yet to join. */
static char *read_token(const char *path)
{
    struct buf text = {0};
    struct error err;
    int rc = file_read(path, TOKEN_LENGTH_MAX, &text, &err);
    if (rc == 0 && text.length > 0)
        return buf_take(&text);
    if (rc < 0 && err.kind != ERROR_NOT_FOUND)
        log_warn("ignoring --join-file: %s", err.text);
    buf_fini(&text);
    return NULL;
}

int main(int argc, char **argv)
{
    json_setup();
    struct agent_options options = {.root = "/", .saved_limits = SAVED_LIMITS_DEFAULT};
    const char *join_file = NULL;
    char *token = options_take_secret(read_flags(argc, argv, &options, &join_file), "MUSTER_JOIN");
    if (!token && join_file)
        token = read_token(join_file);
    options.token = token;

    struct error err;
    int rc = agent_run(&options, &err);
    if (rc < 0)
        fprintf(stderr, "muster-agent: %s\n", err.text);
    free(token);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
