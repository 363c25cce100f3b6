#include "world/prober.h"

#include "link/wire/message.h"
#include "world/world.h"

#define PROBE_USUAL_MS 30

static struct job *job_for(struct machine *machine, const char *check)
{
    int subject = text_find(subject_names, check);
    return subject < 0 ? NULL : &machine->agent.prober.jobs[subject];
}

static enum subject subject_of(const struct job *job)
{
    return (enum subject)(job - job->machine->agent.prober.jobs);
}

static void stop_job(struct world *world, struct job *job)
{
    timers_cancel(&world->events, &job->timer);
    json_set_ref(&job->facts, NULL);
}

static void withdraw_result(struct world *world, struct job *job)
{
    timers_cancel(&world->events, &job->sending);
    json_set_ref(&job->unsent.body, NULL);
}

static void finish_job(void *world, struct timer *timer)
{
    (void)world;
    struct job *job = CONTAINER_OF(timer, struct job, timer);
    struct probe_requests *requests = &job->machine->agent.prober.requests;
    const char *check = subject_names[subject_of(job)];
    json_t *facts = job->facts;
    job->facts = NULL;
    job->last = job->running;
    job->last.ended_ms = timer->at_ms;
    probe_requests_set_watched(requests, check, job->watching);
    if (facts)
        probe_requests_answer(requests, check, job->last.request, facts);
    else
        probe_requests_answer_error(requests, check, job->last.request, job->error_class, "");
    json_decref(facts);
}

static json_t *see(const struct world *world, const struct machine *machine, enum subject subject,
                   json_t *input, int *version)
{
    if (subject == CERTIFICATE)
        return certificate_facts(&machine->certificate);
    *version = machine->things[subject].versions[subject_place(subject, input)];
    if (subject == GATE && (machine_suffers(world, machine, FLAW_CLOSES_GATE) ||
                            machine_suffers(world, machine, FLAW_CLOSES_GATE_LATER)))
        *version = SPOILT_VERSION;
    return subject_facts(subject, *version);
}

static void look(void *context, const struct session_probe *probe)
{
    struct machine *machine = context;
    struct world *world = machine->agent.prober.world;
    struct job *job = job_for(machine, probe->check);
    enum subject subject = subject_of(job);
    const struct thing *thing = &machine->things[subject];
    stop_job(world, job);
    if (subject < SUBJECT_COUNT)
        world->tally.looks[subject]++;
    job->watching = (subject == MOTD || machine->agent.prober.watches_all) &&
                    thing->manner != PROBE_NEVER_ANSWERS;
    if (thing->manner == PROBE_NEVER_ANSWERS)
        return;

    int64_t takes_ms = thing->takes_ms + world_between(world, 1, PROBE_USUAL_MS);
    world_schedule(world, &job->timer, min_ms(takes_ms, probe->timeout_ms));
    job->running = (struct look){.request = probe->request};
    job->error_class = thing->manner == PROBE_FAILS ? "failed" : "timeout";
    if (takes_ms <= probe->timeout_ms && thing->manner != PROBE_FAILS)
        job->facts = see(world, machine, subject, probe->input, &job->running.version);
}

static void send_unsent(void *world, struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, sending);
    agent_tell(world, job->machine, job->unsent);
    job->unsent.body = NULL;
}

static void send_result(struct world *world, struct job *job, const json_t *result)
{
    const char *stands = json_get_text(result, "stands");
    withdraw_result(world, job);
    job->unsent = (struct message){
        .type = MESSAGE_RESULT,
        .number = (uint64_t)json_get_int(result, "request", 0),
        .subject = subject_of(job),
        .body = json_incref(json_object_get(result, "facts")),
        .result = {.version = job->last.version,
                   .error_class = json_get_text(result, "error_class") ? job->error_class : NULL,
                   .stands = stands != NULL,
                   .watched = text_equal(stands, STANDS_WATCHED)}};
    int64_t slow_ms = job->machine->agent.prober.sending_ms +
                      world_between(world, 0, job->machine->wiring.weather[LINK].delay_ms);
    if (job->unsent.body && slow_ms > 0)
        world_schedule(world, &job->sending, slow_ms);
    else
        send_unsent(world, &job->sending);
}

static void send_note(struct world *world, struct machine *machine, json_t *note)
{
    struct message message = {
        .type = MESSAGE_NOTE, .body = json_incref(note), .note.sent_ms = world->now_ms};
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        message.note.looks[subject] = machine->agent.prober.jobs[subject].last;
    agent_tell(world, machine, message);
}

static bool send(void *context, const char *subject, json_t *message)
{
    (void)subject;
    struct machine *machine = context;
    struct world *world = machine->agent.prober.world;
    const char *type = json_get_text(message, "type");
    struct job *job = job_for(machine, json_get_text_or(message, "check", ""));
    if (text_equal(type, "unchanged"))
        send_note(world, machine, message);
    else if (text_equal(type, "result"))
        send_result(world, job, message);
    else
        agent_tell(world, machine,
                   (struct message){.type = MESSAGE_CHANGED, .subject = subject_of(job)});
    json_decref(message);
    return true;
}

static bool is_sending(void *machine, const char *subject)
{
    return job_for(machine, subject)->unsent.body != NULL;
}

static void wake_at(void *context, int64_t at_ms)
{
    struct prober *prober = &((struct machine *)context)->agent.prober;
    world_schedule(prober->world, &prober->timer, max_ms(at_ms - prober->world->now_ms, 0));
}

static int64_t now_ms(void *machine)
{
    return ((struct machine *)machine)->agent.prober.world->now_ms;
}

static void on_timer(void *world, struct timer *timer)
{
    (void)world;
    probe_requests_run(&CONTAINER_OF(timer, struct prober, timer)->requests);
}

void prober_init(struct world *world, struct machine *machine)
{
    static const struct probe_hooks hooks = {look, send, is_sending, wake_at, now_ms};
    struct prober *prober = &machine->agent.prober;
    prober->world = world;
    prober->timer.fire = on_timer;
    probe_requests_init(&prober->requests, &hooks, machine, world->run.seed + machine->number);
    for (size_t i = 0; i < CHECK_COUNT; i++)
        prober->jobs[i] =
            (struct job){.machine = machine, .timer.fire = finish_job, .sending.fire = send_unsent};
}

void prober_fini(struct prober *prober)
{
    probe_requests_fini(&prober->requests);
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        json_decref(prober->jobs[i].facts);
        json_decref(prober->jobs[i].unsent.body);
    }
}

/* An agent that keeps no probes does not know `interval_ms`, and so ignores it. */
void prober_take_probe(struct machine *machine, const struct message *probe)
{
    struct agent *agent = &machine->agent;
    json_t *message = json_pack("{ss sI ss}", "check", subject_names[probe->subject], "request",
                                (json_int_t)probe->number, "known_hash",
                                message_hash_text(probe->probe.known_hash).text);
    if (probe->body) {
        json_put_text(message, "kind", "any");
        json_object_set(message, "input", probe->body);
        json_put_int(message, "timeout_ms", probe->probe.timeout_ms);
    }
    if (probe->body && !agent->is_old && !agent->keeps_no_probes)
        json_put_int(message, "interval_ms", probe->probe.interval_ms);

    struct error err;
    REQUIRE(agent->prober.world, probe_requests_add(&agent->prober.requests, message, &err) == 0,
            "%s was asked to repeat a probe that it does not have", machine->title);
    json_decref(message);
}

void prober_forget(struct prober *prober, enum subject subject)
{
    probe_requests_forget(&prober->requests, subject_names[subject]);
    stop_job(prober->world, &prober->jobs[subject]);
    prober->jobs[subject].watching = false;
}

void prober_forget_all(struct prober *prober)
{
    for (enum subject subject = 0; subject < CHECK_COUNT; subject++) {
        prober_forget(prober, subject);
        withdraw_result(prober->world, &prober->jobs[subject]);
    }
}

void prober_notice(struct prober *prober, enum subject subject)
{
    if (prober->jobs[subject].watching)
        probe_requests_notice_change(&prober->requests, subject_names[subject]);
}
