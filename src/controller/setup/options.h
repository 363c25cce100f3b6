/* musterd's settings, from its flags and its configuration file. */
#ifndef CONTROLLER_SETUP_OPTIONS_H
#define CONTROLLER_SETUP_OPTIONS_H
#include <stdio.h>

#include "api/resources/stats.h"
#include "base/duration.h"
#include "base/json.h"

#define PATCH_KEYS_MAX 16 /* A patch is tried against each key. More are refused. */

/* Each advertised address lengthens every join token. More --advertise flags are refused; of the
 * machine's own addresses, the first are taken. */
#define ADVERTISED_MAX 8

/* For --agent-cert-lifetime. */
#define AGENT_LIFETIME_DEFAULT_MS (365 * DAY_MS)
#define AGENT_LIFETIME_MIN_MS (5 * SECOND_MS)
#define AGENT_LIFETIME_MAX_MS (3650 * DAY_MS)

/* For --alertmanager-resend. The longest is a quarter of the time after which an alert expires. */
#define ALERT_RESEND_DEFAULT_MS (30 * SECOND_MS)
#define ALERT_RESEND_MIN_MS 100
#define ALERT_RESEND_MAX_MS (150 * SECOND_MS)

/* What musterd was started to do. The resets and the restore are maintenance tasks. */
enum run_mode {
    MODE_SERVE,
    MODE_RESET_ADMIN_TOKEN,
    MODE_RESET_SERVICE_CA,
    MODE_RESTORE,
    MODE_HELP,
    MODE_VERSION
};

struct options {
    enum run_mode mode;
    const char *backup; /* With MODE_RESTORE. */
    const char *data;
    const char *database; /* A PostgreSQL URL, or NULL for SQLite in the data folder. */
    const char *key_file; /* Or NULL for the one in the data folder. */
    const char *api_listen;
    const char *agent_listen;
    const char *dcmanager_listen;                 /* Or NULL. */
    const char *advertise[ADVERTISED_MAX + 1];    /* NULL-terminated. */
    const char *alertmanagers[RECEIVERS_MAX + 1]; /* Likewise. */
    const char *patch_keys[PATCH_KEYS_MAX + 1];   /* Likewise. */
    int64_t alertmanager_resend_ms;
    int64_t agent_cert_lifetime_ms;
    int64_t lease_ms;
    json_t *settings; /* Owns the texts above. */
};

/* A flag wins over the file. Call options_fini() whatever the outcome. */
int options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_fini(struct options *options);

void options_print_help(FILE *out);
#endif
