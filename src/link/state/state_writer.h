/* Writes an agent's credentials and known controllers to its state folder, off the event loop, so
 * that a slow disk delays no pulse. One write is out at a time. What changes meanwhile goes into
 * the next, as it then is, so nothing piles up and an old text never replaces a newer one. */
#ifndef LINK_STATE_STATE_WRITER_H
#define LINK_STATE_STATE_WRITER_H
#include "link/state/known_controllers.h"
#include "sys/pool.h"

/* What came of one write. The sets are of `enum state_file`. */
struct state_written {
    unsigned files;
    unsigned failed, newly_failed; /* The latter did not fail at their last write. */
    bool is_repair;
    unsigned lost; /* What the repair found missing or damaged. */
    struct error errors[STATE_FILE_COUNT];
};

/* The owner fills in the first five members, which are borrowed, and zeroes the rest. It must free
 * the pool before any of them, which also waits for all that is to be written. */
struct state_writer {
    struct pool *disk; /* With NULL, each call writes before it returns. */
    const struct credentials *credentials;
    const struct known_controllers *controllers;
    void (*written)(void *context, const struct state_written *written);
    void *context;

    unsigned wanted; /* Files that have changed since their last write began. */
    unsigned failed; /* Files whose last write failed. */
    bool wants_repair;
    bool is_busy;
};

void state_writer_save(struct state_writer *writer, unsigned files);

/* Save what a join has brought. The identity is written only if the epoch has been. */
void state_writer_save_join(struct state_writer *writer);

/* Write again whatever the folder has lost. `written` is called even if that is nothing. */
void state_writer_repair(struct state_writer *writer);

/* The error of the first of `files` that failed, or NULL. */
const struct error *state_written_error(const struct state_written *written, unsigned files);
#endif
