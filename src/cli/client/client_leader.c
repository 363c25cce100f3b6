/* Choosing among several controllers. */
#include "cli/client/client_state.h"
#include "cli/output/terminal.h"
#include "sys/clock.h"

#define SUCCESSOR_LOOK_MS (2 * SECOND_MS) /* How often, while a request is under way. */

static bool has_choice(const struct client *client)
{
    return client->config.url_count > 1;
}

static int aim(struct client *client, size_t place, struct error *err)
{
    struct endpoint *endpoint = &client->endpoint;
    client->place = place;
    if (endpoint_aim(endpoint, client->curl, &client->config, place, err) < 0)
        return -1;
    if (endpoint->is_exposed && !client->has_warned)
        print_note("muster: warning: %s sends your token unencrypted; use https://", endpoint->url);
    client->has_warned |= endpoint->is_exposed;
    return 0;
}

int client_aim_at_leader(struct client *client, struct error *err)
{
    if (!has_choice(client))
        return aim(client, 0, err);
    struct survey *survey = &client->survey;
    survey_take(survey, &client->config);
    int place = survey_find(survey, FINDING_READY, 0);
    if (place < 0)
        place = survey_find(survey, FINDING_NOT_READY, 0);
    return place < 0 ? survey_explain(survey, &client->config, err)
                     : aim(client, (size_t)place, err);
}

void client_begin_watch(struct client *client)
{
    client->look_ms = has_choice(client) ? clock_mono_ms() + SUCCESSOR_LOOK_MS : NEVER;
}

int client_watch_for_successor(void *context, curl_off_t to_receive, curl_off_t received,
                               curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    struct client *client = context;
    if (clock_mono_ms() < client->look_ms)
        return 0;
    bool succeeded = survey_finds_successor(&client->config, client->place);
    client->look_ms = clock_mono_ms() + SUCCESSOR_LOOK_MS;
    return succeeded;
}

/* Only a read is repeated, and only while none is ready: one that has lost its database still shows
 * alarms. */
bool client_turn_to_another(struct client *client, CURLcode code, bool changes, struct error *err)
{
    const struct survey *survey = &client->survey;
    if (!has_choice(client) || err->kind != ERROR_UNAVAILABLE)
        return false;
    client->is_stale = true;
    if (survey->findings[client->place] == FINDING_READY || code != CURLE_OK)
        return false;
    int next = changes ? -1 : survey_find(survey, FINDING_NOT_READY, client->place + 1);
    if (next >= 0)
        return aim(client, (size_t)next, err) == 0;
    client->survey.troubles[client->place] = *err;
    survey_explain(survey, &client->config, err);
    return false;
}
