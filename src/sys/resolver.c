#include "sys/resolver.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/index.h"
#include "sys/net.h"

struct dns_query {
    char *address;
    struct resolver *resolver;
    struct list lookups;
    bool started;
    struct list link; /* In `waiting`, then its thread's, then in `finished`. */

    struct resolved resolved; /* The thread writes this, or else `err`. */
    struct error err;
};

struct resolver {
    struct event *wake;
    struct index queries;
    struct list waiting;
    size_t started;

    pthread_mutex_t lock; /* Guards the rest. */
    struct list finished;
    size_t users; /* The owner and the threads. The last to leave frees the resolver. */
    int wake_fd;
};

static void query_free(struct dns_query *query)
{
    free(query->address);
    free(query);
}

static void free_queries(struct list *queries)
{
    for (struct list *link; (link = list_pop(queries));)
        query_free(CONTAINER_OF(link, struct dns_query, link));
}

/* Call with the lock taken. This releases it. */
static void drop_user(struct resolver *resolver)
{
    bool last = --resolver->users == 0;
    pthread_mutex_unlock(&resolver->lock);
    if (!last)
        return;
    free_queries(&resolver->finished);
    pthread_mutex_destroy(&resolver->lock);
    close(resolver->wake_fd);
    free(resolver);
}

static void look_up(struct dns_query *query)
{
    struct resolved *resolved = &query->resolved;
    struct addrinfo *found = net_resolve(query->address, &query->err);
    if (!found)
        return;
    size_t of_family[2] = {0};
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char host[sizeof(struct phrase) - 2];
        bool v6 = each->ai_family == AF_INET6;
        if (of_family[v6]++ < RESOLVED_PER_FAMILY_MAX &&
            getnameinfo(each->ai_addr, each->ai_addrlen, host, sizeof(host), NULL, 0,
                        NI_NUMERICHOST) == 0)
            snprintf(resolved->hosts[resolved->count++].text, sizeof(struct phrase),
                     v6 ? "[%s]" : "%s", host);
    }
    freeaddrinfo(found);
    if (resolved->count == 0)
        error_as(&query->err, ERROR_UNAVAILABLE, "%s has no usable address", query->address);
}

/* Call with the lock held. */
static void hand_back(struct dns_query *query)
{
    list_append(&query->resolver->finished, &query->link);
    eventfd_write(query->resolver->wake_fd, 1);
}

static void *serve(void *argument)
{
    struct dns_query *query = argument;
    struct resolver *resolver = query->resolver;
    look_up(query);
    pthread_mutex_lock(&resolver->lock);
    hand_back(query);
    drop_user(resolver);
    return NULL;
}

/* The thread blocks every signal, which leaves those to the loop. */
static void start_thread(struct resolver *resolver, struct dns_query *query)
{
    pthread_t thread;
    sigset_t all, before;
    query->started = true;
    resolver->started++;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&resolver->lock);
    int cause = pthread_create(&thread, NULL, serve, query);
    if (cause == 0) {
        resolver->users++;
        pthread_detach(thread);
    } else {
        error_from_errno(&query->err, ENOMEM, "cannot start a thread for DNS");
        hand_back(query);
    }
    pthread_mutex_unlock(&resolver->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The newest query starts first. Behind a backlog, the oldest would each start just as its time ran
 * out. */
static void start_waiting(struct resolver *resolver)
{
    while (resolver->started < RESOLVER_THREADS_MAX && !list_is_empty(&resolver->waiting)) {
        struct list *newest = resolver->waiting.prev;
        list_remove(newest);
        start_thread(resolver, CONTAINER_OF(newest, struct dns_query, link));
    }
}

static void answer(struct dns_query *query)
{
    bool found = query->resolved.count > 0;
    for (struct list *link; (link = list_pop(&query->lookups));) {
        struct lookup *lookup = CONTAINER_OF(link, struct lookup, link);
        lookup->query = NULL;
        lookup->done(lookup, found ? &query->resolved : NULL, found ? NULL : &query->err);
    }
}

static void collect(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct resolver *resolver = argument;
    eventfd_t ignored;
    eventfd_read(fd, &ignored);
    for (;;) {
        pthread_mutex_lock(&resolver->lock);
        struct list *link = list_pop(&resolver->finished);
        pthread_mutex_unlock(&resolver->lock);
        if (!link)
            break;
        struct dns_query *query = CONTAINER_OF(link, struct dns_query, link);
        index_remove(&resolver->queries, query);
        resolver->started--;
        answer(query);
        query_free(query);
    }
    start_waiting(resolver);
}

void lookup_start(struct resolver *resolver, struct lookup *lookup, const char *address)
{
    struct dns_query *query = index_find(&resolver->queries, address);
    if (!query) {
        query = NEW(struct dns_query);
        query->address = xstrdup(address);
        query->resolver = resolver;
        list_init(&query->lookups);
        index_add(&resolver->queries, query);
        list_append(&resolver->waiting, &query->link);
    }
    lookup->query = query;
    list_append(&query->lookups, &lookup->link);
    start_waiting(resolver);
}

void lookup_cancel(struct lookup *lookup)
{
    struct dns_query *query = lookup->query;
    lookup->query = NULL;
    list_remove(&lookup->link);
    if (!query || query->started || !list_is_empty(&query->lookups))
        return;
    list_remove(&query->link);
    index_remove(&query->resolver->queries, query);
    query_free(query);
}

struct resolver *resolver_new(struct event_base *loop, struct error *err)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        error_from_errno(err, errno, "cannot make an eventfd");
        return NULL;
    }
    struct resolver *resolver = NEW(struct resolver);
    resolver->wake_fd = wake_fd;
    resolver->wake = event_new(loop, wake_fd, EV_READ | EV_PERSIST, collect, resolver);
    event_add(resolver->wake, NULL);
    resolver->users = 1;
    pthread_mutex_init(&resolver->lock, NULL);
    list_init(&resolver->waiting);
    list_init(&resolver->finished);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    event_free(resolver->wake);
    index_fini(&resolver->queries);
    pthread_mutex_lock(&resolver->lock);
    drop_user(resolver);
}
