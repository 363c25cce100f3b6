/* What lasts for as long as musterd runs, whether or not it leads: the event loop, the data folder,
 * the ports and the contest for the lease. */
#ifndef CONTROLLER_DAEMON_H
#define CONTROLLER_DAEMON_H
#include "controller/setup/ports.h"
#include "controller/storage/leadership.h"
#include "patchfile/patch_file.h"

struct daemon {
    const struct options *options;
    struct event_base *loop;
    struct data_folder *folder;
    struct ports *ports; /* NULL for a maintenance task. */
    struct patch_keys patch_keys;
    struct controller_stats stats;
    bool told_to_stop;

    struct leadership *leadership; /* NULL with SQLite, where the folder's lock does its job. */
    struct leadership_view view;   /* As of the last turn. */

    struct event *wake_timer, *terminate, *interrupt;
};

/* Lock the data folder and, in MODE_SERVE, bind the ports. Call daemon_close() whatever the
 * outcome. */
int daemon_open(struct daemon *daemon, const struct options *options, struct error *err);
void daemon_close(struct daemon *daemon);

/* One turn of the loop, which waits for input until `due_ms` at the latest. */
void daemon_turn(struct daemon *daemon, int64_t due_ms);

/* Bring `view` up to date. */
void daemon_poll_leadership(struct daemon *daemon);

/* While `limited`, a shut-down that takes too long ends the process. That is as safe as a crash. */
void daemon_limit_shutdown(bool limited);
#endif
