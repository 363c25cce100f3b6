/* The dry run of `muster apply`. It uploads nothing, so for the controller to make diffs, the
 * request itself carries the small source files that the controller lacks. */
#ifndef CLI_COMMANDS_DRY_RUN_H
#define CLI_COMMANDS_DRY_RUN_H
#include "cli/frame/command.h"

/* POST `document` to `route`, and print the report. `sources` has the SHA-256 of each source file
 * by its local path. Both are borrowed. */
int dry_run_request(struct call *call, const char *route, json_t *document, json_t *sources);
#endif
