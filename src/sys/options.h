/* Helpers for programs that read their command line with getopt_long(). */
#ifndef SYS_OPTIONS_H
#define SYS_OPTIONS_H
#include "base/error.h"

#define EXIT_USAGE 2

/* Print the complaint (none if getopt_long() has made it) and point to --help. Exits. */
_Noreturn void options_refuse(const char *complaint);

/* A copy of `argument`, or else of the environment variable; NULL if neither has text. Both are
 * wiped, so that neither `ps` nor a child process sees the secret. The caller frees the copy. */
char *options_take_secret(char *argument, const char *variable);
#endif
