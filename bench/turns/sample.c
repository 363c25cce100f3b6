/* A program for the recorder's test, which does one deed in each of its phases:
 *   turns-sample STARTING SERVING STOPPING */
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/notify.h"
#include "sys/pool.h"
#include "sys/runner.h"

#define LONG_MS 150
#define SHORT_MS 30

static struct event_base *loop;

static void burn_cpu(int ms)
{
    clock_t until = clock() + ms * (CLOCKS_PER_SEC / 1000);
    while (clock() < until)
        continue;
}

/* The library, not this program, syncs the file. */
static void write_database(void)
{
    sqlite3 *db;
    sqlite3_open("sample.db", &db);
    sqlite3_exec(db, "DROP TABLE IF EXISTS t; CREATE TABLE t (x)", NULL, NULL, NULL);
    sqlite3_close(db);
}

static void work_on_thread(struct job *job)
{
    (void)job;
    write_database();
    burn_cpu(LONG_MS);
}

static void do_nothing(struct job *job)
{
    (void)job;
}

static void burn_briefly(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what, (void)argument;
    burn_cpu(SHORT_MS);
}

/* It takes as much CPU as a long turn, twice over, and yet never holds up the loop. */
static void behave(void)
{
    struct error err;
    struct job job = {.work = work_on_thread, .done = do_nothing};
    struct pool *pool = pool_new(loop, 1, &err);
    pool_submit(pool, &job);
    event_base_loop(loop, EVLOOP_ONCE);
    for (int ms = 0; ms < LONG_MS; ms += SHORT_MS) {
        event_base_once(loop, -1, EV_TIMEOUT, burn_briefly, NULL, NULL);
        event_base_loop(loop, EVLOOP_ONCE);
    }
    notify_stopping();
    pool_free(pool);
}

static void act(const char *deed)
{
    if (text_equal(deed, "behave"))
        behave();
    if (text_starts_with(deed, "burn"))
        burn_cpu(LONG_MS);
    if (text_starts_with(deed, "sql"))
        write_database();
    if (text_equal(deed, "sleep"))
        usleep(1);
    if (text_equal(deed, "burn-and-die") || text_equal(deed, "sql-and-die"))
        raise(SIGKILL);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    loop = runner_new_loop();
    act(argv[1]);
    notify_running("serving");
    act(argv[2]);
    notify_stopping();
    act(argv[3]);
    event_base_free(loop);
    return EXIT_SUCCESS;
}
