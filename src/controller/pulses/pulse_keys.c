#include "controller/pulses/pulse_keys.h"

#include <assert.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/hash_spread.h"
#include "base/log.h"
#include "core/link.h"

/* The highest counter seen on a network. A pulse that does not pass it is a replay. */
struct replay_mark {
    char *network;
    uint64_t counter;
};

struct known_key {
    struct datagram_key key;
    struct pulse_sender *sender;
    struct replay_mark marks[NETWORKS_MAX];
    UT_hash_handle hh;
};

struct pulse_sender {
    char *name; /* SUBCLOUD/HOST */
    char *subcloud, *host;
    char *identity; /* A host that is deleted and joins again has another. */

    /* An agent changes keys at our welcome, which may be late or lost. So the key that it last used
     * stays good until a pulse comes under the one that was offered since. */
    struct known_key *proven, *offered;
    UT_hash_handle hh;
};

struct pulse_keys {
    struct core *core;
    struct pulse_sender *senders; /* By name. */
    struct known_key *known;      /* By id. */
    EVP_MAC_CTX *mac;             /* NULL if OpenSSL has none to give. */
};

static struct known_key *find_key(const struct pulse_keys *keys, uint64_t id)
{
    struct known_key *known;
    HASH_FIND(hh, keys->known, &id, sizeof(id), known);
    return known;
}

static void forget_key(struct pulse_keys *keys, struct known_key **slot)
{
    struct known_key *known = *slot;
    if (!known)
        return;
    assert(keys->known);
    HASH_DEL(keys->known, known);
    for (size_t i = 0; i < NETWORKS_MAX; i++)
        free(known->marks[i].network);
    free(known);
    *slot = NULL;
}

static void forget_sender(struct pulse_keys *keys, struct pulse_sender *sender)
{
    forget_key(keys, &sender->proven);
    forget_key(keys, &sender->offered);
    assert(keys->senders);
    HASH_DEL(keys->senders, sender);
    free(sender->name);
    free(sender->subcloud);
    free(sender->host);
    free(sender->identity);
    free(sender);
}

/* NULL once the host has been deleted. */
static const struct host *host_of(const struct pulse_keys *keys, const struct pulse_sender *sender)
{
    const struct subcloud *subcloud =
        index_find(&core_fleet(keys->core)->subclouds, sender->subcloud);
    const struct host *host = subcloud ? index_find(&subcloud->hosts, sender->host) : NULL;
    return host && text_equal(host->spec.key, sender->identity) ? host : NULL;
}

/* Forget deleted hosts, once there are more senders than hosts. */
static void keep_within_bound(struct pulse_keys *keys)
{
    size_t hosts = 0;
    for (size_t i = 0; i < AVAILABILITY_COUNT; i++)
        hosts += core_fleet(keys->core)->totals.hosts[i];
    if (HASH_COUNT(keys->senders) <= hosts)
        return;
    struct pulse_sender *sender, *next;
    HASH_ITER(hh, keys->senders, sender, next) {
        if (!host_of(keys, sender))
            forget_sender(keys, sender);
    }
}

static struct pulse_sender *sender_for(struct pulse_keys *keys, const struct hello *hello)
{
    char *name = xasprintf("%s/%s", hello->subcloud, hello->host);
    struct pulse_sender *sender;
    HASH_FIND_STR(keys->senders, name, sender);
    if (sender && text_equal(sender->identity, hello->key)) {
        free(name);
        return sender;
    }
    if (sender)
        forget_sender(keys, sender);
    sender = NEW(struct pulse_sender);
    *sender = (struct pulse_sender){.name = name,
                                    .subcloud = xstrdup(hello->subcloud),
                                    .host = xstrdup(hello->host),
                                    .identity = xstrdup(hello->key)};
    HASH_ADD_KEYPTR(hh, keys->senders, name, strlen(name), sender);
    return sender;
}

void pulse_keys_add(struct pulse_keys *keys, const struct hello *hello,
                    const struct datagram_key *key)
{
    struct pulse_sender *sender = sender_for(keys, hello);
    forget_key(keys, &sender->offered);
    struct known_key *known = sender->offered = NEW(struct known_key);
    *known = (struct known_key){.key = *key, .sender = sender};
    HASH_ADD(hh, keys->known, key.id, sizeof(known->key.id), known);
    HASH_SPREAD(keys->known);
    keep_within_bound(keys);
}

/* A network with no mark takes over the lowest, counter and all. One counter serves all of an
 * agent's networks, so a network that has lost its mark still cannot be replayed. */
static bool advance_mark(struct known_key *known, const struct datagram *datagram)
{
    struct replay_mark *mark = known->marks;
    for (size_t i = 1; i < NETWORKS_MAX && !text_equal(mark->network, datagram->network); i++) {
        struct replay_mark *other = &known->marks[i];
        if (other->counter < mark->counter || text_equal(other->network, datagram->network))
            mark = other;
    }
    if (datagram->counter <= mark->counter)
        return false;
    if (!text_equal(mark->network, datagram->network))
        xstrset(&mark->network, datagram->network);
    mark->counter = datagram->counter;
    return true;
}

enum datagram_result pulse_keys_receive(struct pulse_keys *keys, const unsigned char *data,
                                        size_t length, struct instant now)
{
    struct datagram datagram;
    if (!datagram_read(data, length, &datagram))
        return DATAGRAM_MALFORMED;
    struct known_key *known = find_key(keys, datagram.key_id);
    if (!known || !keys->mac)
        return DATAGRAM_UNKNOWN;
    if (!datagram_verify(data, length, &known->key, keys->mac))
        return DATAGRAM_FORGED;

    struct pulse_sender *sender = known->sender;
    const struct host *host = host_of(keys, sender);
    if (!host)
        forget_sender(keys, sender);
    if (!host || !link_has_network(host, datagram.network))
        return DATAGRAM_UNKNOWN;
    if (!advance_mark(known, &datagram))
        return DATAGRAM_REPLAYED;

    if (known == sender->offered) {
        forget_key(keys, &sender->proven);
        sender->proven = known;
        sender->offered = NULL;
    }
    link_network_pulse(keys->core, sender->subcloud, sender->host, datagram.network, now);
    return DATAGRAM_ACCEPTED;
}

struct pulse_keys *pulse_keys_new(struct core *core)
{
    struct error err;
    struct pulse_keys *keys = NEW(struct pulse_keys);
    keys->core = core;
    keys->mac = datagram_mac_new(&err);
    if (!keys->mac)
        log_warn("%s; give no group `networks`", err.text);
    return keys;
}

void pulse_keys_free(struct pulse_keys *keys)
{
    if (!keys)
        return;
    struct pulse_sender *sender, *next;
    HASH_ITER(hh, keys->senders, sender, next)
        forget_sender(keys, sender);
    EVP_MAC_CTX_free(keys->mac);
    free(keys);
}
