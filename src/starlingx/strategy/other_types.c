/* VIM holds one strategy at a time, of whatever type, and a type's route shows only its own. So
 * one of another type is looked for before anything is changed, or VIM would refuse ours after the
 * patches were uploaded and applied. The note `routes_asked` counts the routes. */
#include "starlingx/strategy/strategy.h"

/* From release 10 on, the first route shows any type. Before, it is missing, and the types are
 * these; 22.12 lacks the last. */
static const char *const routes[] = {"current-strategy",    "sw-patch",     "sw-upgrade",
                                     "fw-update",           "kube-upgrade", "kube-rootca-update",
                                     "system-config-update"};

/* One that failed or was aborted halfway marks unfinished work, and deleting it would clear the
 * alarm that says so. Only a fix of its own type takes that work up again. */
static bool leaves_no_work(const char *state)
{
    static const char *const states[] = {"applied", "build-failed", "build-timeout", NULL};
    return text_find(states, state) >= 0;
}

static void deal_with(struct errand *errand, json_t *strategy)
{
    const char *type = json_get_text_or(strategy, "name", "");
    const char *state = json_get_text(strategy, "state");
    if (name_check("strategy", type, &errand->failure) < 0) /* It goes into a path. */
        errand_fail_for_key(errand, "name");
    else if (leaves_no_work(state))
        vim_delete(errand, type, errand->fix->prepare);
    else if (strategy_is_over(state))
        fix_fail(errand,
                 "it has a %s strategy that ended as %s, and VIM holds only one; finish that "
                 "update or delete the strategy there, then retry",
                 type, state);
    else
        fix_fail(errand,
                 "it has a %s strategy, which is %.40s, and VIM holds only one; let that end or "
                 "delete it, then retry",
                 type, state);
}

static void take_answer(struct errand *errand)
{
    json_t *strategy = NULL;
    if (errand->reply && !vim_read_strategy(errand, &strategy))
        return;
    bool speaks_for_all = errand->reply && json_get_int(errand->notes, "routes_asked", 0) == 1;
    if (strategy)
        deal_with(errand, strategy);
    else if (speaks_for_all)
        errand->fix->prepare(errand);
    else
        strategy_make_room(errand);
}

void strategy_make_room(struct errand *errand)
{
    size_t next = (size_t)json_get_int(errand->notes, "routes_asked", 0);
    if (next < ARRAY_LEN(routes) && text_equal(routes[next], errand->fix->strategy))
        next++;
    json_put_int(errand->notes, "routes_asked", (int64_t)next + 1);
    if (next < ARRAY_LEN(routes))
        vim_ask(errand, routes[next], (struct question){.may_be_missing = true}, take_answer);
    else
        errand->fix->prepare(errand);
}
