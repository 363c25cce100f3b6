#include "controller/agents/address_list.h"

#include <stdlib.h>

#include "base/list.h"
#include "sys/clock.h"

#define REFRESH_MS SECOND_MS

/* A changed list goes to this many agents at a time, so that a large fleet does not stall the loop.
 * The others wait their turn. */
#define SLICE_AGENTS 250
#define SLICE_PAUSE_MS 50

struct address_list {
    struct leadership *leadership;
    const struct addresses *advertised;
    struct event *timer;
    json_t *addresses; /* {leader, others}, as agents are to have them. */
    uint64_t hash;
    bool spreading; /* Some subscriber may not have them yet. */
    struct list subscribers;
};

struct address_subscriber {
    struct connection *connection;
    uint64_t hash; /* Of the list that the agent has. */
    struct list link;
};

/* A controller on SQLite has no standby, and names no address: an agent that was given a relay's
 * would only gain some that it cannot reach. */
static json_t *read_addresses(const struct address_list *list)
{
    json_t *leader = json_array(), *others = json_array();
    struct addresses all = {0};
    if (list->leadership)
        leadership_list_addresses(list->leadership, list->advertised, &all);
    for (size_t i = 0; i < all.count; i++) {
        bool is_own = text_find(list->advertised->items, all.items[i]) >= 0;
        json_array_append_new(is_own ? leader : others, json_text(all.items[i]));
    }
    addresses_fini(&all);
    return json_pack("{so so}", "leader", leader, "others", others);
}

/* Returns whether the addresses have changed. */
static bool refresh(struct address_list *list)
{
    json_t *addresses = read_addresses(list);
    bool changed = !json_equal(addresses, list->addresses);
    json_decref(list->addresses);
    list->addresses = addresses;
    list->hash = json_hash(addresses);
    return changed;
}

static void send_list(const struct address_list *list, struct address_subscriber *subscriber)
{
    json_t *message = message_new("addresses");
    json_object_update(message, list->addresses);
    connection_send(subscriber->connection, message);
    subscriber->hash = list->hash;
}

/* Returns whether any agent is left to tell. */
static bool send_slice(struct address_list *list)
{
    size_t sent = 0;
    LIST_EACH(link, &list->subscribers) {
        struct address_subscriber *subscriber = CONTAINER_OF(link, struct address_subscriber, link);
        if (subscriber->hash == list->hash || !connection_is_admitted(subscriber->connection))
            continue;
        if (sent++ == SLICE_AGENTS)
            return true;
        send_list(list, subscriber);
    }
    return false;
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct address_list *list = argument;
    if (refresh(list) || list->spreading)
        list->spreading = send_slice(list);
    struct timeval pause = clock_timeval(list->spreading ? SLICE_PAUSE_MS : REFRESH_MS);
    if (list->leadership)
        evtimer_add(list->timer, &pause);
}

struct address_subscriber *address_list_subscribe(struct address_list *list,
                                                  struct connection *connection,
                                                  const json_t *hello)
{
    const char *their_hash = json_get_text(hello, "addresses_hash");
    if (!their_hash)
        return NULL;
    struct address_subscriber *subscriber = NEW(struct address_subscriber);
    *subscriber = (struct address_subscriber){.connection = connection, .hash = list->hash};
    list_append(&list->subscribers, &subscriber->link);
    if (!text_equal(their_hash, message_hash_text(list->hash).text))
        send_list(list, subscriber);
    return subscriber;
}

void address_list_unsubscribe(struct address_subscriber *subscriber)
{
    if (!subscriber)
        return;
    list_remove(&subscriber->link);
    free(subscriber);
}

struct address_list *address_list_new(struct event_base *loop, struct leadership *leadership,
                                      const struct addresses *advertised)
{
    struct address_list *list = NEW(struct address_list);
    *list = (struct address_list){.leadership = leadership,
                                  .advertised = advertised,
                                  .timer = evtimer_new(loop, on_timer, list)};
    list_init(&list->subscribers);
    on_timer(-1, 0, list);
    return list;
}

void address_list_free(struct address_list *list)
{
    event_free(list->timer);
    json_decref(list->addresses);
    free(list);
}
