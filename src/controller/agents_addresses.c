/* Tells agents where the controllers are, so that they find one that came after they joined. */
#include "controller/agents_state.h"
#include "sys/clock.h"

#define LOOK_MS SECOND_MS
#define SLICE_AGENTS 250
#define SLICE_PAUSE_MS 50

/* A controller on SQLite has no standby, and names no address: an agent that was given a relay's
 * would only gain some that it cannot reach. */
static json_t *list_addresses(const struct daemon *daemon)
{
    json_t *leader = json_array(), *others = json_array();
    struct addresses all = {0};
    if (daemon->leadership)
        daemon_list_addresses(daemon, &all);
    for (size_t i = 0; i < all.count; i++) {
        bool is_own = text_find(daemon->ports->advertised.items, all.items[i]) >= 0;
        json_array_append_new(is_own ? leader : others, json_text(all.items[i]));
    }
    addresses_fini(&all);
    return json_pack("{so so}", "leader", leader, "others", others);
}

/* Returns whether they have changed. */
static bool look(struct agents *agents)
{
    struct bulletin *bulletin = &agents->bulletin;
    json_t *lists = list_addresses(agents->config.daemon);
    bool changed = !json_equal(lists, bulletin->lists);
    json_decref(bulletin->lists);
    bulletin->lists = lists;
    bulletin->hash = json_hash(lists);
    return changed;
}

static bool is_behind(const struct peer *peer)
{
    return peer->state == PEER_ADMITTED && peer->takes_addresses &&
           peer->addresses_hash != peer->agents->bulletin.hash;
}

static void tell(struct peer *peer)
{
    const struct bulletin *bulletin = &peer->agents->bulletin;
    json_t *message = message_new("addresses");
    json_object_update(message, bulletin->lists);
    channel_send(peer->channel, message);
    peer->addresses_hash = bulletin->hash;
}

/* Returns whether any agent is left to tell. */
static bool tell_some(struct agents *agents)
{
    size_t told = 0;
    for (struct peer *peer = agents->peers; peer; peer = peer->hh.next) {
        if (!is_behind(peer))
            continue;
        if (told++ == SLICE_AGENTS)
            return true;
        tell(peer);
    }
    return false;
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    struct bulletin *bulletin = &agents->bulletin;
    if (look(agents) || bulletin->spreading)
        bulletin->spreading = tell_some(agents);
    struct timeval pause = clock_timeval(bulletin->spreading ? SLICE_PAUSE_MS : LOOK_MS);
    if (agents->config.daemon->leadership)
        evtimer_add(bulletin->timer, &pause);
}

void bulletin_init(struct agents *agents)
{
    agents->bulletin.timer = evtimer_new(agents->config.loop, on_timer, agents);
    on_timer(-1, 0, agents);
}

void bulletin_fini(struct agents *agents)
{
    event_free(agents->bulletin.timer);
    json_decref(agents->bulletin.lists);
}

void bulletin_greet(struct peer *peer, const json_t *hello)
{
    uint64_t hash = peer->agents->bulletin.hash;
    const char *held = json_get_text(hello, "addresses_hash");
    peer->takes_addresses = held != NULL;
    if (text_equal(held, message_hash_text(hash).text))
        peer->addresses_hash = hash;
    else if (held)
        tell(peer);
}
