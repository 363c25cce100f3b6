#include "controller/storage/leadership.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "controller/pki/roots.h"
#include "controller/storage/database.h"
#include "store/address_table.h"
#include "store/lease_table.h"
#include "sys/clock.h"
#include "sys/pool.h"

/* A leader whose event loop stands still for this long no longer extends its lease, so that a
 * standby takes over. It is longer than loading the largest fleet takes. */
#define LOOP_SILENCE_MAX_MS (30 * SECOND_MS)

#define ANNOUNCE_EVERY_MS HOUR_MS

/* The database may be silent for one in so many of the lease's duration, so that a dead connection
 * is replaced before the lease lapses. */
#define TIMEOUT_SHARE 3

#define TIMEOUT_MIN_MS (2 * SECOND_MS)

/* After resigning, we leave the lease alone for long enough that each standby looks several
 * times. */
#define ABSTAIN_MS SECOND_MS

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS (SECOND_MS * MILLISECOND_NS)

struct leadership {
    const struct options *options;
    const struct data_folder *folder;
    const char *const *own_addresses;
    struct pool *thread;
    struct job job;

    /* These belong to the thread. */
    struct store *store;
    bool was_open;
    int64_t announce_ms, abstain_until_ms;

    /* Under the mutex. The thread works on a copy of `known`, and puts that here after each try. */
    pthread_mutex_t mutex;
    pthread_cond_t asked; /* Signalled to stop the thread, or to have it resign. */
    bool stopping, resigning;
    int64_t polled_ms;
    struct lease_status {
        struct lease lease;
        bool tried, barred, failing, resigned;
        struct error error;
    } known;
    json_t *addresses, *roots;
};

/* Takes over `value`. An equal one is not replaced, so that readers can compare pointers. */
static void share(struct leadership *leadership, json_t **slot, json_t *value)
{
    pthread_mutex_lock(&leadership->mutex);
    if (!json_equal(*slot, value))
        json_set_ref(slot, value);
    pthread_mutex_unlock(&leadership->mutex);
    json_decref(value);
}

static json_t *shared(struct leadership *leadership, json_t *const *slot)
{
    pthread_mutex_lock(&leadership->mutex);
    json_t *value = json_incref(*slot);
    pthread_mutex_unlock(&leadership->mutex);
    return value;
}

static int announce(struct leadership *leadership, struct error *err)
{
    struct instant now = clock_now();
    if (address_table_announce(leadership->store->db, leadership->own_addresses, now.wall_ms, err) <
        0)
        return -1;
    leadership->announce_ms = now.mono_ms + ANNOUNCE_EVERY_MS;
    return 0;
}

static int exchange_addresses(struct leadership *leadership, struct error *err)
{
    if (clock_mono_ms() >= leadership->announce_ms && announce(leadership, err) < 0)
        return -1;
    json_t *addresses = address_table_read(leadership->store->db, err);
    if (!addresses)
        return -1;
    share(leadership, &leadership->addresses, addresses);
    return 0;
}

static int extend(struct leadership *leadership, struct lease *lease, struct error *err)
{
    int64_t sent_ms = clock_mono_ms();
    int extended = lease_table_extend(leadership->store->db, lease->epoch, err);
    if (extended > 0)
        lease_granted(lease, lease->epoch, sent_ms);
    else if (extended == 0)
        lease_denied(lease);
    return extended > 0 ? exchange_addresses(leadership, err) : extended;
}

/* A failure bars us from leading unless it may pass. A password that is refused after it has worked
 * may be in the middle of being changed. */
static int open_store(struct leadership *leadership, struct lease_status *known)
{
    int64_t timeout_ms = max_ms(known->lease.duration_ms / TIMEOUT_SHARE, TIMEOUT_MIN_MS);
    leadership->store =
        database_open(leadership->options, leadership->folder, "lease", timeout_ms, &known->error);
    enum error_kind kind = known->error.kind;
    known->barred = !leadership->store && kind != ERROR_UNAVAILABLE &&
                    !(kind == ERROR_DENIED && leadership->was_open);
    leadership->was_open |= leadership->store != NULL;
    return leadership->store ? 0 : -1;
}

/* Reading the roots each time also shows whether our key still fits, before we lead with it. */
static int contend(struct leadership *leadership, struct lease_status *known, struct error *err)
{
    struct lease *lease = &known->lease;
    struct lease_row row;
    json_t *roots = store_get(leadership->store, ROOTS_KEY, err);
    if (!roots && err->kind != ERROR_NOT_FOUND)
        return -1;
    share(leadership, &leadership->roots, roots);
    if (exchange_addresses(leadership, err) < 0 ||
        lease_table_read(leadership->store->db, &row, err) < 0)
        return -1;
    int64_t now_ms = clock_mono_ms();
    if (!lease_look(lease, &row, now_ms))
        return 0;
    /* A database that confirms no commit, for want of its replica, is not the leader's fault.
     * Deposing the leader would end the only alarm about it, so try a harmless write first. */
    if (announce(leadership, err) < 0)
        return -1;
    int taken = lease_table_take(leadership->store->db, &row, lease, err);
    if (taken > 0)
        lease_granted(lease, row.epoch + 1, now_ms);
    return taken < 0 ? -1 : 0;
}

/* After a failure a follower opens the store afresh, which tells a passing fault from a lasting
 * one. */
static void try_once(struct leadership *leadership, struct lease_status *known)
{
    struct error *err = &known->error;
    if (known->lease.epoch)
        known->failing = extend(leadership, &known->lease, err) < 0;
    else
        known->failing = (!leadership->store && open_store(leadership, known) < 0) ||
                         contend(leadership, known, err) < 0;
    known->tried = true;
    known->resigned = false;
    if (known->failing && !known->lease.epoch) {
        lease_unreachable(&known->lease);
        store_close(leadership->store);
        leadership->store = NULL;
    }
}

/* If the database cannot be told, the lease lapses. */
static void give_up(struct leadership *leadership, struct lease_status *known)
{
    if (known->lease.epoch && !known->failing)
        lease_table_release(leadership->store->db, known->lease.epoch, &known->error);
    lease_denied(&known->lease);
    known->resigned = true;
    leadership->abstain_until_ms = clock_mono_ms() + ABSTAIN_MS;
}

/* Call it with the mutex locked. It does not use clock_mono_ms(), which is ahead of the condition's
 * clock by however long the machine has been suspended. */
static void pause_between_tries(struct leadership *leadership)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + lease_pause_ms(&leadership->known.lease) * MILLISECOND_NS;
    until.tv_sec += (time_t)(nanoseconds / SECOND_NS);
    until.tv_nsec = (long)(nanoseconds % SECOND_NS);
    for (int rc = 0; !leadership->stopping && !leadership->resigning && rc == 0;)
        rc = pthread_cond_timedwait(&leadership->asked, &leadership->mutex, &until);
}

/* Call it with the mutex locked. */
static bool may_try(const struct leadership *leadership)
{
    int64_t now_ms = clock_mono_ms();
    return now_ms >= leadership->abstain_until_ms &&
           now_ms - leadership->polled_ms <= LOOP_SILENCE_MAX_MS;
}

static void run(struct job *job)
{
    struct leadership *leadership = CONTAINER_OF(job, struct leadership, job);
    pthread_mutex_lock(&leadership->mutex);
    struct lease_status known = leadership->known;
    for (; !leadership->stopping && !known.barred; pause_between_tries(leadership)) {
        bool resigns = leadership->resigning;
        if (!resigns && !may_try(leadership))
            continue;
        pthread_mutex_unlock(&leadership->mutex);
        (resigns ? give_up : try_once)(leadership, &known);
        pthread_mutex_lock(&leadership->mutex);
        leadership->known = known;
        leadership->resigning &= !resigns;
    }
    pthread_mutex_unlock(&leadership->mutex);

    give_up(leadership, &known);
    store_close(leadership->store);
}

static void ran(struct job *job)
{
    (void)job;
}

struct leadership *leadership_new(const struct options *options, const struct data_folder *folder,
                                  const char *const *addresses, struct event_base *loop,
                                  struct error *err)
{
    struct pool *thread = pool_new(loop, 1, err);
    if (!thread)
        return NULL;
    struct leadership *leadership = NEW(struct leadership);
    *leadership = (struct leadership){.options = options,
                                      .folder = folder,
                                      .own_addresses = addresses,
                                      .thread = thread,
                                      .job = {.work = run, .done = ran},
                                      .polled_ms = clock_mono_ms(),
                                      .known.lease.duration_ms = options->lease_ms};
    memcpy(leadership->known.lease.name, folder->name, LEASE_NAME_LENGTH);

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&leadership->asked, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&leadership->mutex, NULL);
    pool_submit(thread, &leadership->job);
    return leadership;
}

void leadership_free(struct leadership *leadership)
{
    if (!leadership)
        return;
    pthread_mutex_lock(&leadership->mutex);
    leadership->stopping = true;
    pthread_cond_signal(&leadership->asked);
    pthread_mutex_unlock(&leadership->mutex);
    pool_free(leadership->thread);
    pthread_cond_destroy(&leadership->asked);
    pthread_mutex_destroy(&leadership->mutex);
    json_decref(leadership->addresses);
    json_decref(leadership->roots);
    free(leadership);
}

void leadership_resign(struct leadership *leadership)
{
    pthread_mutex_lock(&leadership->mutex);
    leadership->resigning = true;
    pthread_cond_signal(&leadership->asked);
    pthread_mutex_unlock(&leadership->mutex);
}

static enum leadership_state state_of(const struct leadership *leadership, int64_t now_ms)
{
    const struct lease_status *known = &leadership->known;
    if (known->barred)
        return LEADERSHIP_BARRED;
    if (leadership->resigning || known->resigned)
        return LEADERSHIP_RESIGNED;
    if (known->lease.epoch)
        return lease_is_ours(&known->lease, now_ms) ? LEADERSHIP_LEADING : LEADERSHIP_LAPSED;
    return known->tried ? LEADERSHIP_FOLLOWING : LEADERSHIP_UNKNOWN;
}

void leadership_poll(struct leadership *leadership, struct leadership_view *view)
{
    const struct lease_status *known = &leadership->known;
    pthread_mutex_lock(&leadership->mutex);
    int64_t now_ms = leadership->polled_ms = clock_mono_ms();
    view->state = state_of(leadership, now_ms);
    view->epoch = known->lease.epoch;
    view->took_over = known->lease.took_over;
    view->leader_late = lease_is_overdue(&known->lease, now_ms);
    view->failing = known->failing;
    if (known->failing)
        view->error = known->error;
    pthread_mutex_unlock(&leadership->mutex);
}

void leadership_list_addresses(struct leadership *leadership, const struct addresses *own,
                               struct addresses *addresses)
{
    json_t *all = leadership ? shared(leadership, &leadership->addresses) : NULL;
    addresses_add(addresses, own->items[0]);
    for (size_t i = 0; i < json_array_size(all); i++)
        addresses_add(addresses, json_string_value(json_array_get(all, i)));
    for (size_t i = 1; i < own->count && addresses->count < ADDRESS_TABLE_READ_MAX; i++)
        addresses_add(addresses, own->items[i]);
    json_decref(all);
}

json_t *leadership_roots(struct leadership *leadership)
{
    return shared(leadership, &leadership->roots);
}
