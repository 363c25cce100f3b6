#include "link/transport/dial.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "link/transport/tls.h"
#include "sys/net.h"
#include "sys/pool.h"

struct dial {
    struct dialer *dialer;
    json_t *addresses;
    const struct dial_handlers *handlers;
    void *context;
    struct event *step;
    struct list waiting;
    size_t current;     /* In `addresses`. */
    size_t passed_over; /* How many at the end of `addresses`. */

    /* The round. */
    bool in_round;
    size_t failed, denied; /* Counts of addresses. */
    struct buf causes;

    /* The current address. */
    struct dial_lookup *lookup;
    struct addrinfo *found, *untried;
    char *cause;
    bool was_denied;
};

struct dial_lookup {
    struct job job;
    struct dial *_Atomic dial; /* NULL once nobody wants the answer. */
    char *address;
    struct addrinfo *found;
    struct error err;
};

struct dialer *dialer_new(struct event_base *loop, OSSL_LIB_CTX *library, struct error *err)
{
    SSL_CTX *tls = tls_client_context(library, err);
    if (!tls)
        return NULL;
    struct dialer *dialer = NEW(struct dialer);
    dialer->loop = loop;
    dialer->tls = tls;
    list_init(&dialer->waiting);
    return dialer;
}

void dialer_free(struct dialer *dialer)
{
    if (!dialer)
        return;
    pool_free(dialer->resolver);
    SSL_CTX_free(dialer->tls);
    udp_sender_fini(&dialer->udp);
    EVP_MAC_CTX_free(dialer->mac);
    free(dialer);
}

const char *dial_address(const struct dial *dial)
{
    return json_string_value(json_array_get(dial->addresses, dial->current));
}

bool dial_has_choice(const struct dial *dial)
{
    return json_array_size(dial->addresses) > 1;
}

void dial_set_addresses(struct dial *dial, json_t *addresses)
{
    size_t place = json_array_size(addresses) - 1;
    while (place > 0 &&
           !text_equal(json_string_value(json_array_get(addresses, place)), dial_address(dial)))
        place--;
    json_set_ref(&dial->addresses, addresses);
    dial->current = place;
    dial->passed_over = 0;
}

void dial_pass_over(struct dial *dial, const json_t *aliases)
{
    json_t *sooner = json_array(), *later = json_array();
    size_t count = json_array_size(dial->addresses);
    for (size_t step = 1; step <= count; step++) {
        json_t *address = json_array_get(dial->addresses, (dial->current + step) % count);
        bool is_silent = step == count || json_list_has(aliases, json_string_value(address));
        json_array_append(is_silent ? later : sooner, address);
    }
    dial->passed_over = json_array_size(later);
    json_array_extend(sooner, later);
    json_decref(later);
    json_decref(dial->addresses);
    dial->addresses = sooner;
    dial->current = 0;
}

bool dial_is_at_passed_over(const struct dial *dial)
{
    return dial->current + dial->passed_over >= json_array_size(dial->addresses);
}

static void step_soon(struct dial *dial)
{
    evtimer_add(dial->step, &(struct timeval){0});
}

void dial_next(struct dial *dial, const struct error *why)
{
    if (!dial->was_denied) /* A server that answered says more than one that did not. */
        xstrset(&dial->cause, why->text);
    dial->was_denied |= why->kind == ERROR_DENIED;
    step_soon(dial);
}

static void resolved(struct dial *dial, struct addrinfo *found, const struct error *err)
{
    dial->found = dial->untried = found;
    if (found)
        step_soon(dial);
    else
        dial_next(dial, err);
}

static void lookup_work(struct job *job)
{
    struct dial_lookup *lookup = CONTAINER_OF(job, struct dial_lookup, job);
    if (lookup->dial)
        lookup->found = net_resolve(lookup->address, &lookup->err);
}

static void lookup_done(struct job *job)
{
    struct dial_lookup *lookup = CONTAINER_OF(job, struct dial_lookup, job);
    struct dial *dial = lookup->dial;
    if (dial) {
        dial->lookup = NULL;
        resolved(dial, lookup->found, &lookup->err);
    } else if (lookup->found) {
        freeaddrinfo(lookup->found);
    }
    free(lookup->address);
    free(lookup);
}

static bool needs_dns(const char *address)
{
    struct error ignored;
    char *host = NULL;
    uint16_t port;
    bool named = net_split(address, &host, &port, &ignored) == 0 && !net_is_ip_address(host);
    free(host);
    return named;
}

static void resolve(struct dial *dial)
{
    struct error err;
    struct dialer *dialer = dial->dialer;
    if (!needs_dns(dial_address(dial))) {
        resolved(dial, net_resolve(dial_address(dial), &err), &err);
    } else if (dialer->resolver || (dialer->resolver = pool_new(dialer->loop, 1, &err))) {
        dial->lookup = NEW(struct dial_lookup);
        dial->lookup->job = (struct job){.work = lookup_work, .done = lookup_done};
        dial->lookup->dial = dial;
        dial->lookup->address = xstrdup(dial_address(dial));
        pool_submit(dialer->resolver, &dial->lookup->job);
    } else {
        dial_next(dial, &err);
    }
}

static void connect_next(struct dial *dial)
{
    struct error err;
    int fd = net_connect(dial->untried, &err);
    dial->untried = dial->untried->ai_next;
    if (fd < 0)
        dial_next(dial, &err);
    else
        dial->handlers->connecting(dial->context, fd);
}

static void forget_address(struct dial *dial)
{
    if (dial->lookup)
        dial->lookup->dial = NULL;
    if (dial->found)
        freeaddrinfo(dial->found);
    xstrset(&dial->cause, NULL);
    dial->lookup = NULL;
    dial->found = dial->untried = NULL;
    dial->was_denied = false;
}

static void leave_address(struct dial *dial)
{
    size_t count = json_array_size(dial->addresses);
    buf_printf(&dial->causes, "%s%s: %s", dial->failed ? "; " : "", dial_address(dial),
               dial->cause);
    dial->denied += dial->was_denied;
    forget_address(dial);
    if (++dial->current == count)
        dial->current = 0;
    if (++dial->failed < count) {
        step_soon(dial);
        return;
    }
    struct error why;
    error_as(&why, dial->denied == count ? ERROR_DENIED : ERROR_UNAVAILABLE, "%s",
             buf_text(&dial->causes));
    dial_end(dial);
    dial->handlers->exhausted(dial->context, &why);
}

static void on_step(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct dial *dial = argument;
    if (dial->untried)
        connect_next(dial);
    else if (dial->cause)
        leave_address(dial);
    else
        resolve(dial);
}

static void start_waiting(struct dialer *dialer)
{
    while (dialer->rounds < DIALER_ROUNDS_MAX && !list_is_empty(&dialer->waiting)) {
        struct dial *dial = CONTAINER_OF(list_pop(&dialer->waiting), struct dial, waiting);
        dialer->rounds++;
        dial->in_round = true;
        step_soon(dial);
    }
}

void dial_start(struct dial *dial)
{
    list_append(&dial->dialer->waiting, &dial->waiting);
    start_waiting(dial->dialer);
}

void dial_end(struct dial *dial)
{
    list_remove(&dial->waiting);
    if (!dial->in_round)
        return;
    evtimer_del(dial->step);
    forget_address(dial);
    buf_fini(&dial->causes);
    dial->failed = dial->denied = 0;
    dial->in_round = false;
    dial->dialer->rounds--;
    start_waiting(dial->dialer);
}

struct dial *dial_new(struct dialer *dialer, json_t *addresses,
                      const struct dial_handlers *handlers, void *context)
{
    struct dial *dial = NEW(struct dial);
    dial->dialer = dialer;
    dial->addresses = json_incref(addresses);
    dial->handlers = handlers;
    dial->context = context;
    dial->step = evtimer_new(dialer->loop, on_step, dial);
    return dial;
}

void dial_free(struct dial *dial)
{
    dial_end(dial);
    event_free(dial->step);
    json_decref(dial->addresses);
    free(dial);
}
