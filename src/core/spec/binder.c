#include "core/spec/binder.h"

#include <stdlib.h>

#include "core/spec/bound_spec.h"

/* Then all are forgotten. Hosts are bound in order, so those of one subcloud still share. */
#define RECENT_MAX 128

#define VALUE_BYTES_PER_VISIT 256
#define CATALOGUE_ITEMS_PER_VISIT 4

struct recent_binding {
    const char *name;
    struct digest values;
    struct binding *binding;
};

void binder_init(struct binder *binder, const struct check_spec *check,
                 const struct fleet_values *fleet, struct tree_cache *trees)
{
    *binder =
        (struct binder){.check = check, .trees = trees, .shared = binding_new_shared(check, fleet)};
}

static void forget_recent(struct binder *binder)
{
    INDEX_FOREACH(struct recent_binding, recent, &binder->recent) {
        binding_unref(recent->binding);
        free(recent);
    }
    index_fini(&binder->recent);
}

void binder_fini(struct binder *binder)
{
    forget_recent(binder);
    binding_unref(binder->shared);
    binding_unref(binder->first);
    *binder = (struct binder){0};
}

static struct binding *make(struct binder *binder, const struct target_info *target)
{
    if (binder->first)
        return binding_new_packed(binder->check, target, binder->first, binder->trees);
    struct binding *binding = binding_new(binder->check, target);
    if (!binding_error(binding))
        binder->first = binding_ref(binding);
    return binding;
}

static struct digest digest_values(const struct check_spec *check, const struct target_info *target,
                                   size_t *visits)
{
    struct buf values = {0};
    bound_spec_list_values(&values, check, target);
    struct digest digest = digest_of(buf_text(&values), values.length);
    *visits += values.length / VALUE_BYTES_PER_VISIT +
               json_object_size(check->catalogue) / CATALOGUE_ITEMS_PER_VISIT;
    buf_fini(&values);
    return digest;
}

struct binding *binder_bind(struct binder *binder, const struct target_info *target, size_t *visits)
{
    if (binder->shared)
        return binding_ref(binder->shared);

    struct digest values = digest_values(binder->check, target, visits);
    struct recent_binding *recent = index_find(&binder->recent, values.hex);
    if (!recent) {
        if (binder->recent.count == RECENT_MAX)
            forget_recent(binder);
        recent = NEW(struct recent_binding);
        *recent = (struct recent_binding){recent->values.hex, values, make(binder, target)};
        index_add(&binder->recent, recent);
        *visits += check_spec_visits(binder->check);
    }
    return binding_ref(recent->binding);
}
