#include "sys/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void options_refuse(const char *complaint)
{
    if (complaint)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, complaint);
    fprintf(stderr, "Try `%s --help`.\n", program_invocation_short_name);
    exit(EXIT_USAGE);
}

char *options_take_secret(char *argument, const char *variable)
{
    char *secret = NULL;
    char *sources[] = {argument, getenv(variable)};
    unsetenv(variable);
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        if (!sources[i] || !sources[i][0])
            continue;
        if (!secret)
            secret = xstrdup(sources[i]);
        memset(sources[i], 'x', strlen(sources[i]));
    }
    return secret;
}
