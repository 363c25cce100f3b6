#include "cli/commands/event_follow.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"

/* The pause before connecting again doubles up to a ceiling. The command never gives up. */
#define PAUSE_MIN_MS 100
#define PAUSE_MAX_MS (2 * SECOND_MS)

/* The latest events that is_repeat() knows. The repeat of an older one would be printed again. */
#define REMEMBERED_MAX 4096

struct event_follower {
    struct call *call; /* Its flag `after` is kept at the place to resume from. */

    /* The message being read, which counts only once its empty line has come. */
    struct buf id, data;
    bool is_gap;

    bool heard;       /* On this connection. */
    bool just_joined; /* No event has come on it yet. */
    uint64_t printed[REMEMBERED_MAX];
    size_t printed_count;
};

/* A controller that crashed before saving the event of its last change records it anew, under
 * another number, as the first of its next run. */
static bool is_repeat(struct event_follower *follower, json_t *event)
{
    json_t *content = json_copy(event);
    json_object_del(content, "seq");
    uint64_t hash = json_hash(content);
    json_decref(content);

    bool repeat = false;
    for (size_t i = 0; follower->just_joined && i < REMEMBERED_MAX; i++)
        repeat |= follower->printed[i] == hash;
    follower->just_joined = false;
    follower->printed[follower->printed_count++ % REMEMBERED_MAX] = hash;
    return repeat;
}

static void print_event(const json_t *event, bool as_json)
{
    if (as_json) {
        json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return;
    }
    const char *user = json_get_text(event, "user");
    print_line("%.19sZ  %-18s  %s  %s%s%s", json_get_text_or(event, "time", ""),
               json_get_text_or(event, "type", ""), json_get_text_or(event, "entity", ""),
               user ? user : "", user ? ": " : "", json_get_text_or(event, "message", ""));
}

static void end_message(struct event_follower *follower)
{
    json_t *body = json_loads(buf_text(&follower->data), 0, NULL);
    if (follower->is_gap)
        print_note("muster: warning: events after number %s are missing: %s",
                   json_get_text(follower->call->flags, "after"),
                   json_get_text_or(body, "message", ""));
    else if (json_is_object(body) && !is_repeat(follower, body))
        print_event(body, follower->call->json);
    json_decref(body);
    if (follower->id.length > 0)
        json_put_text(follower->call->flags, "after", follower->id.data);
    follower->heard = true;
}

static void forget_message(struct event_follower *follower)
{
    buf_fini(&follower->id);
    buf_fini(&follower->data);
    follower->is_gap = false;
}

static void read_field(struct buf *field, const char *prefix, const char *line)
{
    if (!text_starts_with(line, prefix))
        return;
    buf_truncate(field, 0);
    buf_add_text(field, line + strlen(prefix));
}

static int read_line(void *context, const char *line, struct error *err)
{
    struct event_follower *follower = context;
    read_field(&follower->id, "id: ", line);
    read_field(&follower->data, "data: ", line);
    follower->is_gap |= text_equal(line, "event: gap");
    if (line[0])
        return 0;
    end_message(follower);
    forget_message(follower);
    return fflush(stdout) == 0 ? 0 : error_from_errno(err, errno, "cannot write the output");
}

/* Always ends in an error. */
static void follow_once(struct event_follower *follower)
{
    struct call *call = follower->call;
    struct buf route = {0};
    buf_add_text(&route, "/events/stream");
    call_add_filters(call, &route);
    follower->heard = false;
    follower->just_joined = true;
    client_stream(call->client, buf_text(&route), read_line, follower, call->err);
    forget_message(follower);
    buf_fini(&route);
}

int follow_events(struct call *call)
{
    struct event_follower follower = {.call = call};
    if (!json_get_text(call->flags, "after"))
        json_put_text(call->flags, "after", "0");
    for (int64_t pause_ms = 0;;) {
        follow_once(&follower);
        if (call->err->kind != ERROR_UNAVAILABLE)
            return -1;
        if (follower.heard || pause_ms == 0) {
            print_note("Still trying: %s", call->err->text);
            pause_ms = PAUSE_MIN_MS;
        }
        poll(NULL, 0, (int)pause_ms);
        pause_ms = min_ms(2 * pause_ms, PAUSE_MAX_MS);
    }
}
