#include "starlingx/strategy/other_types.h"

#include "starlingx/strategy/vim.h"

/* From release 10 on, the first route shows any type. Before, it is missing, and the types are
 * these; 22.12 lacks the last. The note `routes_asked` counts how many have been tried. */
static const char *const routes[] = {"current-strategy",    "sw-patch",     "sw-upgrade",
                                     "fw-update",           "kube-upgrade", "kube-rootca-update",
                                     "system-config-update"};

/* A strategy that failed or was aborted halfway marks unfinished work, and deleting it would clear
 * the alarm that says so. Only a fix of its own type takes that work up again. */
static bool leaves_no_work(const char *state)
{
    static const char *const states[] = {"applied", "build-failed", "build-timeout", NULL};
    return text_find(states, state) >= 0;
}

static void deal_with(struct stx_op *op, json_t *strategy)
{
    const char *type = json_get_text_or(strategy, "name", "");
    const char *state = json_get_text(strategy, "state");
    if (name_check("strategy", type, &op->failure) < 0) /* It goes into a path. */
        stx_op_fail_for_key(op, "name");
    else if (leaves_no_work(state))
        vim_delete(op, type, op->fix->prepare);
    else if (strategy_is_over(state))
        fix_fail(op,
                 "it has a %s strategy that ended as %s, and VIM holds only one; finish that "
                 "update or delete the strategy there, then retry",
                 type, state);
    else
        fix_fail(op,
                 "it has a %s strategy, which is %.40s, and VIM holds only one; let that end or "
                 "delete it, then retry",
                 type, state);
}

static void take_answer(struct stx_op *op)
{
    json_t *strategy = NULL;
    if (op->reply && !vim_read_strategy(op, &strategy))
        return;
    bool speaks_for_all = op->reply && json_get_int(op->notes, "routes_asked", 0) == 1;
    if (strategy)
        deal_with(op, strategy);
    else if (speaks_for_all)
        op->fix->prepare(op);
    else
        strategy_make_room(op);
}

void strategy_make_room(struct stx_op *op)
{
    size_t next = (size_t)json_get_int(op->notes, "routes_asked", 0);
    if (next < ARRAY_LEN(routes) && text_equal(routes[next], op->fix->strategy))
        next++;
    json_put_int(op->notes, "routes_asked", (int64_t)next + 1);
    if (next < ARRAY_LEN(routes))
        vim_send(op, routes[next], (struct stx_request){.may_be_missing = true}, take_answer);
    else
        op->fix->prepare(op);
}
