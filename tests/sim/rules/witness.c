#include "rules/witness.h"

#include "rules/rules.h"
#include "world/world.h"

#include "core/model/state.h"

#define FAILURES_BEFORE_ALARM 3

bool witness_is_possible(const struct machine *host, const struct pair *pair)
{
    return pair->audited && pair->wish.version && host->witness.reachable;
}

enum status witness_status(const struct world *world, const struct machine *host,
                           const struct pair *pair)
{
    const struct wish *wish = &pair->wish;
    if (!witness_is_possible(host, pair) || pair->failures > 0 || !pair->seen.version ||
        pair->seen.place != wish->place ||
        world->now_ms - pair->seen.at_ms >= 2 * wish->interval_ms + wish->timeout_ms)
        return STATUS_UNKNOWN;
    if (pair->seen.version != wish->version)
        return STATUS_OUT_OF_SYNC;
    return pair->seen.trusted ? STATUS_IN_SYNC : STATUS_UNKNOWN;
}

int64_t witness_heard_ms(const struct machine *host)
{
    int64_t heard_ms = 0;
    for (size_t path = LINK; path <= host->site->declared.rhythm.networks; path++)
        heard_ms = max_ms(heard_ms, host->witness.paths[path].at_ms);
    return heard_ms;
}

static void conclude(const struct world *world, const struct machine *host, struct pair *pair)
{
    enum status status = witness_status(world, host, pair);
    if (status != STATUS_UNKNOWN || !pair->audited)
        pair->conclusive = status;
    pair->failing &= pair->audited;
}

static void doubt(struct pair *pair)
{
    pair->asked.trusted = pair->seen.trusted = false;
    pair->owed = true;
}

static void begin_anew(struct pair *pair)
{
    doubt(pair);
    pair->asked.request = pair->failures = 0;
    pair->kept.stands = false;
}

static void set_reachable(const struct world *world, struct machine *host, bool reachable)
{
    if (host->witness.reachable == reachable)
        return;
    host->witness.reachable = reachable;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        begin_anew(&host->witness.pairs[subject]);
        conclude(world, host, &host->witness.pairs[subject]);
    }
}

static void follow_wish(struct pair *pair, struct wish wish, bool audited)
{
    const struct wish *old = &pair->wish;
    if (audited != pair->audited || !wish.version != !old->version || wish.place != old->place)
        begin_anew(pair);
    else if (wish.version != old->version)
        doubt(pair);
    pair->retimed |= wish.interval_ms != old->interval_ms || wish.retry_max_ms != old->retry_max_ms;
    pair->retimed |= wish.timeout_ms != old->timeout_ms;
    if (wish.interval_ms != old->interval_ms)
        pair->kept.round_ms = 0;
    pair->wish = wish;
    pair->audited = audited;
}

static void follow_check(struct world *world, struct machine *host, enum subject subject,
                         bool restored)
{
    struct pair *pair = &host->witness.pairs[subject];
    const struct declared_host *declared = &host->declared;
    struct wish wish = world->declared.wishes[subject];
    bool applies = declared->host && wish.version && (declared->worker || !wish.workers_only);
    pair->audit =
        declared->host ? index_find(&declared->host->target.audits, subject_names[subject]) : NULL;
    REQUIRE(world, applies == (pair->audit != NULL), "%s %s an audit of %s", host->title,
            applies ? "lacks" : "still has", subject_names[subject]);
    if (!pair->audit) {
        *pair = (struct pair){.conclusive = STATUS_UNKNOWN};
        return;
    }
    if (restored) { /* A crash may lose the latest of these; see rules_note_end(). */
        pair->conclusive = pair->audit->conclusive;
        pair->failing = audit_trouble(pair->audit)->failing != NULL;
    }
    wish.version = declared_version(world, host, subject);
    follow_wish(pair, wish, host->site->declared.audited);
    conclude(world, host, pair);
}

static void follow_revision(struct world *world)
{
    bool restored = !world->declared.loaded;
    declared_load(world);
    INDEX_FOREACH(struct site, site, &world->sites) {
        INDEX_FOREACH(struct machine, host, &site->machines) {
            if (!host->declared.host)
                host->witness = (struct witness){.fault_ms = world->now_ms};
            for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
                follow_check(world, host, subject, restored);
        }
    }
}

void witness_follow_rollouts(struct world *world, struct machine *host)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        struct pair *pair = &host->witness.pairs[subject];
        if (!pair->audit || world->controller.core->rollouts.all.count == 0)
            continue;
        pair->retimed = true;
        pair->asked.trusted &= pair->asked.request > pair->audit->fresh_after;
        pair->seen.trusted &= pair->seen.request > pair->audit->fresh_after;
    }
}

void witness_run(struct world *world)
{
    const struct core *core = world->controller.core;
    if (core->writer.state == WRITER_APPLYING && !world->operator_state.answered)
        return;
    if (!world->declared.loaded || core->fleet.revision != world->declared.revision)
        follow_revision(world);
    EACH_MACHINE(host, world) {
        if (host->declared.host)
            set_reachable(world, host, host->declared.host->health.reachable);
        witness_follow_rollouts(world, host);
    }
}

void witness_start(struct machine *host)
{
    const struct witness *old = &host->witness;
    host->witness = (struct witness){.fault_ms = old->fault_ms, .sound = old->sound};
}

void witness_fault(struct world *world, struct machine *machine)
{
    machine->original->witness.fault_ms = world->now_ms;
    machine->original->witness.sound = false;
}

void witness_connect(struct world *world, struct machine *host, uint64_t connection)
{
    struct witness *witness = &host->witness;
    set_reachable(world, host, false);
    witness->connection = witness->latest_connection = connection;
    witness->connected_ms = world->now_ms;
    for (enum path path = MGMT; path < PATH_COUNT; path++)
        witness->paths[path].counter = 0;
    witness_pulse(world, host, LINK);
}

void witness_disconnect(struct world *world, struct machine *host, uint64_t connection)
{
    if (connection != host->witness.connection)
        return;
    host->witness.connection = 0;
    set_reachable(world, host, false);
}

void witness_clock(struct world *world, struct machine *host, bool truthful)
{
    host->witness.truthful = truthful;
    host->witness.told_ms = world->now_ms;
}

void witness_pulse(struct world *world, struct machine *host, enum path path)
{
    struct heard *heard = &host->witness.paths[path];
    int64_t period_ms = host->site->declared.rhythm.period_ms;
    if (path > host->site->declared.rhythm.networks)
        return; /* Its agent has not yet heard that the network is gone. */
    if (world->now_ms - heard->at_ms > period_ms + period_ms / 4)
        heard->regular_since_ms = world->now_ms;
    heard->at_ms = world->now_ms;
}

void witness_request(struct machine *host, enum subject subject)
{
    host->witness.pairs[subject].owed = true;
}

static void end_try(struct world *world, struct machine *host, struct pair *pair, bool good)
{
    pair->asked.request = 0;
    pair->kept.stands &= good;
    pair->ended_ms = world->now_ms;
    pair->failures = good ? 0 : pair->failures + 1;
    pair->failing = !good && (pair->failing || pair->failures >= FAILURES_BEFORE_ALARM);
    conclude(world, host, pair);
}

static void give_up(struct world *world, struct machine *host, struct pair *pair)
{
    REQUIRE(world, world->now_ms - pair->asked.at_ms >= pair->asked.timeout_ms,
            "rule 1: %s on %s was given up, or asked for again, while its answer could still come",
            pair->audit->name, host->title);
    end_try(world, host, pair, false);
}

void witness_deadlines(struct world *world)
{
    if (world->controller.core->writer.state == WRITER_APPLYING)
        return;
    EACH_MACHINE(host, world) {
        for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
            struct pair *pair = &host->witness.pairs[subject];
            if (pair->asked.request && pair->audit->pending.request != pair->asked.request)
                give_up(world, host, pair);
        }
    }
}

void witness_probe(struct world *world, struct machine *host, const struct message *probe)
{
    struct pair *pair = &host->witness.pairs[probe->subject];
    const char *name = subject_names[probe->subject];
    world_trace(world, "%s: is asked for %s", host->title, name);
    REQUIRE(world, witness_is_possible(host, pair) && probe->connection == host->witness.connection,
            "%s was asked of %s, where it cannot be audited", name, host->title);
    if (pair->asked.request)
        give_up(world, host, pair);
    rules_check_not_early(world, host, pair);

    world->tally.probes[probe->subject]++;
    pair->owed = pair->retimed = false;
    pair->asked.request = probe->number;
    pair->asked.at_ms = world->now_ms;
    pair->asked.timeout_ms = probe->probe.timeout_ms;
    REQUIRE(world, probe->body || pair->kept.stands, "%s was asked of %s without its input", name,
            host->title);
    if (probe->body)
        pair->asked.place = subject_place(probe->subject, probe->body);
    pair->kept.stands = false;
    pair->asked.trusted = true;
}

void witness_result(struct world *world, struct machine *host, const struct message *result,
                    bool stood)
{
    struct pair *pair = &host->witness.pairs[result->subject];
    int version = result->result.version;
    world_trace(world, "%s: answers for %s: %s", host->title, subject_names[result->subject],
                version ? count_text((uint64_t)version).text : result->result.error_class);
    world->tally.results++;
    bool is_news = stood && pair->kept.stands && result->number == pair->seen.request;
    if (result->number != pair->asked.request && !is_news)
        return;
    pair->kept.stands = result->result.stands;
    pair->kept.watched = result->result.watched;
    pair->kept.excepted = false;
    if (version) {
        pair->seen.version = version;
        pair->seen.request = result->number;
        pair->seen.place = pair->asked.place;
        pair->seen.at_ms = world->now_ms;
        pair->seen.trusted = is_news ? pair->seen.trusted : pair->asked.trusted;
    }
    if (version && version == pair->wish.version)
        host->proven_ms[result->subject] = pair->asked.at_ms;
    end_try(world, host, pair, version != 0);
}

/* The core is free to disbelieve a note. But if it now takes facts for newer, the host must truly
 * have seen them again by then, for the request that brought them. */
static void check_refreshed(struct world *world, const struct machine *host, struct pair *pair,
                            const struct look *truth, int64_t travel_ms)
{
    int64_t believed_ms = audit_facts_received(pair->audit).mono_ms;
    if (!pair->seen.version || believed_ms <= pair->seen.at_ms)
        return;
    REQUIRE(world,
            pair->kept.stands && truth->request == pair->seen.request &&
                truth->version == pair->seen.version && truth->ended_ms + travel_ms >= believed_ms,
            "rule 0: a note has refreshed facts of %s on %s that nobody saw again",
            pair->audit->name, host->title);
    pair->seen.at_ms = believed_ms;
}

void witness_note(struct world *world, struct machine *host, const struct message *message,
                  const struct probe_note *note)
{
    world_trace(world, "%s: has run its probes of every %s, except %zu", host->title,
                duration_text(note->interval_ms).text, json_array_size(note->except));
    world->tally.notes++;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        struct pair *pair = &host->witness.pairs[subject];
        if (!pair->audit)
            continue;
        check_refreshed(world, host, pair, &message->note.looks[subject],
                        world->now_ms - message->note.sent_ms);
        if (note->interval_ms != pair->wish.interval_ms)
            continue;
        pair->retimed |= world->now_ms - pair->kept.round_ms >= 2 * note->interval_ms;
        pair->kept.excepted |= json_list_has(note->except, subject_names[subject]);
        pair->kept.round_ms = world->now_ms - note->age_ms;
    }
}
