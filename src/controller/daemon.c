#include "controller/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/notify.h"
#include "sys/runner.h"

/* A stuck database must not keep musterd from stopping. After this long it exits with 1, which
 * loses nothing that was acknowledged. */
#define STOP_SECONDS_MAX 30

#define SLEEP_MS_MAX MINUTE_MS

static void wake(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what, (void)argument;
}

static void note_stop_signal(evutil_socket_t number, short what, void *argument)
{
    (void)number, (void)what;
    struct daemon *daemon = argument;
    daemon->told_to_stop = true;
    notify_stopping();
}

static int open_loop(struct daemon *daemon, struct error *err)
{
    daemon->loop = runner_new_loop();
    if (!daemon->loop)
        return error_set(err, "cannot make the event loop");
    daemon->wake_timer = evtimer_new(daemon->loop, wake, NULL);
    daemon->terminate = evsignal_new(daemon->loop, SIGTERM, note_stop_signal, daemon);
    daemon->interrupt = evsignal_new(daemon->loop, SIGINT, note_stop_signal, daemon);
    evsignal_add(daemon->terminate, NULL);
    evsignal_add(daemon->interrupt, NULL);
    return notify_open(daemon->loop, err);
}

static void close_loop(struct daemon *daemon)
{
    if (!daemon->loop)
        return;
    notify_close();
    event_free(daemon->terminate);
    event_free(daemon->interrupt);
    event_free(daemon->wake_timer);
    event_base_free(daemon->loop);
}

static int load_patch_keys(struct daemon *daemon, struct error *err)
{
    for (const char *const *path = daemon->options->patch_keys; *path; path++) {
        if (patch_keys_add(&daemon->patch_keys, *path, err) < 0)
            return error_prefix(err, "--patch-key");
    }
    return 0;
}

static int contend(struct daemon *daemon, struct error *err)
{
    static const char *const nowhere[] = {NULL};
    daemon->leadership = leadership_new(daemon->options, daemon->folder,
                                        daemon->ports ? daemon->ports->advertised.items : nowhere,
                                        daemon->loop, err);
    daemon_poll_leadership(daemon);
    return daemon->leadership ? 0 : -1;
}

int daemon_open(struct daemon *daemon, const struct options *options, struct error *err)
{
    bool serves = options->mode == MODE_SERVE;
    *daemon = (struct daemon){.options = options, .view.state = LEADERSHIP_LEADING};
    if (open_loop(daemon, err) < 0 ||
        !(daemon->folder = data_folder_open(options->data, serves, err)) ||
        (!options->database && options->mode != MODE_RESTORE &&
         data_folder_check_database(daemon->folder, serves, err) < 0) ||
        load_patch_keys(daemon, err) < 0 ||
        (serves && !(daemon->ports = ports_bind(options, daemon->loop, err))))
        return -1;
    return options->database ? contend(daemon, err) : 0;
}

void daemon_close(struct daemon *daemon)
{
    daemon_limit_shutdown(true);
    leadership_free(daemon->leadership);
    ports_free(daemon->ports);
    patch_keys_fini(&daemon->patch_keys);
    data_folder_close(daemon->folder);
    close_loop(daemon);
    daemon_limit_shutdown(false);
}

void daemon_poll_leadership(struct daemon *daemon)
{
    if (daemon->leadership)
        leadership_poll(daemon->leadership, &daemon->view);
}

void daemon_turn(struct daemon *daemon, int64_t due_ms)
{
    int64_t now_ms = clock_mono_ms();
    int64_t longest_ms = daemon->leadership ? LEADERSHIP_POLL_MS : SLEEP_MS_MAX;
    struct timeval sleep = clock_timeval(min_ms(due_ms, now_ms + longest_ms) - now_ms);
    evtimer_add(daemon->wake_timer, &sleep);
    event_base_loop(daemon->loop, EVLOOP_ONCE);
    daemon_poll_leadership(daemon);
}

static void abandon_shutdown(int number)
{
    (void)number;
    static const char message[] = "musterd: the shut-down took too long; is the database stuck?\n";
    (void)!write(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(EXIT_FAILURE);
}

/* This uses a signal and not a timer, since a shut-down waits for threads outside the loop. */
void daemon_limit_shutdown(bool limited)
{
    signal(SIGALRM, abandon_shutdown);
    alarm(limited ? STOP_SECONDS_MAX : 0);
    notify_allow_stall(limited ? STOP_SECONDS_MAX * SECOND_MS : 0);
}
