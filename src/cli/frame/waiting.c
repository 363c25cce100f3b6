#include "cli/frame/waiting.h"

#include <poll.h>

#include "cli/output/terminal.h"
#include "sys/clock.h"

int waiting_check_flags(struct call *call)
{
    if (!json_get_flag(call->flags, "wait") && json_get_text(call->flags, "timeout"))
        return usage_error(call->err, "--timeout needs --wait");
    return 0;
}

int64_t waiting_timeout_ms(const struct call *call)
{
    return json_get_duration_ms(call->flags, "timeout", WAITING_TIMEOUT_MS);
}

enum waiting_result waiting_run(struct call *call, waiting_look *look, void *context)
{
    return waiting_run_for(call, waiting_timeout_ms(call), look, context);
}

enum waiting_result waiting_run_for(struct call *call, int64_t timeout_ms, waiting_look *look,
                                    void *context)
{
    int64_t began_ms = clock_mono_ms(), deadline_ms = began_ms + timeout_ms;
    bool was_away = false;
    for (;;) {
        int64_t asked_ms = clock_mono_ms();
        client_limit_time(call->client, max_ms(deadline_ms - asked_ms, WAITING_REQUEST_MIN_MS));
        enum waiting_result result = look(call, context);
        int64_t now_ms = clock_mono_ms();

        bool away = result == WAITING_FAILED && call->err->kind == ERROR_UNAVAILABLE;
        if ((result != WAITING_NOT_YET && !away) || now_ms >= deadline_ms)
            return result;
        if (away && !was_away)
            print_note("Still trying: %s", call->err->text);
        was_away = away;

        int64_t pause_ms =
            max_ms((now_ms - began_ms) / WAITING_PAUSE_DIVISOR, WAITING_PAUSE_MIN_MS);
        pause_ms = min_ms(pause_ms, WAITING_PAUSE_MAX_MS);
        /* Rest at least as long as the look took, so that waiting cannot keep a controller busy. */
        poll(NULL, 0, (int)min_ms(max_ms(pause_ms, now_ms - asked_ms), deadline_ms - now_ms));
    }
}

json_t *waiting_subclouds(struct call *call, const char *key, const char *value, int limit)
{
    struct buf route = {0};
    buf_printf(&route, "/subclouds?limit=%d", limit);
    route_add_query(&route, "select", json_get_text(call->flags, "select"));
    if (key)
        route_add_query(&route, key, value);
    json_t *page = client_request(call->client, "GET", buf_text(&route), NULL, call->err);
    buf_fini(&route);
    return page;
}

static void name_holdout(const json_t *subcloud)
{
    const char *name = json_get_text_or(subcloud, "name", ""), *key;
    const char *sync = json_get_text_or(subcloud, "sync", "");
    if (text_equal(json_get_text(subcloud, "availability"), "offline")) {
        print_note("%s is offline", name);
        return;
    }
    json_t *check;
    json_object_foreach(json_object_get(subcloud, "checks"), key, check) {
        if (text_equal(json_get_text(check, "status"), sync)) {
            print_note("%s: %s is %s: %s", name, key, sync, json_get_text_or(check, "reason", ""));
            return;
        }
    }
    print_note("%s is %s: no check applies to it", name, sync);
}

void waiting_name_holdouts(struct call *call, const char *key, const char *value)
{
    json_t *page = waiting_subclouds(call, key, value, WAITING_LISTED_MAX), *subcloud;
    size_t i;
    json_array_foreach(json_object_get(page, "items"), i, subcloud)
        name_holdout(subcloud);
    int64_t unlisted = json_get_int(page, "total", 0) - (int64_t)i;
    if (unlisted > 0)
        print_note("and %s more: `muster subcloud list --%s %s`",
                   count_text((uint64_t)unlisted).text, key, value);
    json_decref(page);
}
