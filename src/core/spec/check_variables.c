#include "core/spec/check_variables.h"

#include <string.h>

#include "checks/check.h"
#include "core/spec/expand.h"
#include "core/spec/template.h"

struct check_variables check_variables_new(json_t *json, json_t *in_keys)
{
    struct check_variables variables = {.all = json_copy(in_keys),
                                        .in_keys = in_keys,
                                        .by_template = json_object(),
                                        .template = json_object_get(json, CHECK_TEMPLATE)};
    const char *file;
    json_t *text;
    json_object_foreach(json_object_get(json, CHECK_TEMPLATES), file, text) {
        json_t *names = json_object();
        template_list_names(file, json_is_string(text) ? json_string_value(text) : "", names);
        json_object_update_missing(variables.all, names);
        variables.in_templates |= json_object_size(names) > 0;
        json_put(variables.by_template, file, names);
        if (json_string_length(text) > variables.template_bytes)
            variables.template_bytes = json_string_length(text);
    }
    return variables;
}

void check_variables_fini(struct check_variables *variables)
{
    json_decref(variables->all);
    json_decref(variables->in_keys);
    json_decref(variables->by_template);
}

bool names_have_prefix(json_t *names, const char *prefix)
{
    const char *name;
    json_t *place;
    json_object_foreach(names, name, place) {
        if (text_starts_with(name, prefix))
            return true;
    }
    return false;
}

static const char *first_missing(json_t *names, const struct target_info *target)
{
    const char *name;
    json_t *place;
    json_object_foreach(names, name, place) {
        if (text_starts_with(name, VARS_PREFIX) && !target_var(target, name + strlen(VARS_PREFIX)))
            return name;
    }
    return NULL;
}

const char *check_variables_missing(const struct check_variables *variables,
                                    const struct target_info *target)
{
    if (target->is_generic)
        return NULL;
    const char *missing = first_missing(variables->in_keys, target);
    if (missing || !variables->template)
        return missing;

    struct error ignored;
    json_t *file = expand(variables->template, target, &ignored);
    if (file)
        missing =
            first_missing(json_object_get(variables->by_template, json_string_value(file)), target);
    json_decref(file);
    return missing;
}
