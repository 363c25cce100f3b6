/* The command line's configuration: where the controllers are, and the user's token. */
#ifndef CLI_CLIENT_CONFIG_H
#define CLI_CLIENT_CONFIG_H
#include "base/error.h"

#define CONFIG_UNIX_SCHEME "unix://"

/* All are asked at once whether they lead. A configuration with more is refused. */
#define CONFIG_URLS_MAX 16

struct config {
    char *urls[CONFIG_URLS_MAX]; /* http://, https:// or unix:///, with no slash at the end. */
    size_t url_count;
    char *token;
    char *ca;         /* A file, or NULL for the system's authorities. */
    char *url_origin; /* The variable or the file that gave the URLs, for errors. */
    char *token_origin;
};

/* From MUSTER_URL, or else the first there is of $MUSTER_CONFIG, ~/.config/muster/client.yaml and
 * /var/lib/muster/client.yaml. MUSTER_TOKEN and MUSTER_CA override the file, but a file's token is
 * never sent to MUSTER_URL. Call config_fini() after a failure too. */
int config_load(struct config *config, struct error *err);
void config_fini(struct config *config);
#endif
