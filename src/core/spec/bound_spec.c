#include "core/spec/bound_spec.h"

#include "core/spec/catalogue.h"
#include "core/spec/expand.h"
#include "core/spec/template.h"

bool bound_spec_varies(const struct check_spec *check)
{
    for (const struct field *field = check->kind->fields; field->name; field++) {
        if (!(field->flags & FIELD_VERBATIM) &&
            expand_is_needed(json_object_get(check->json, field->name)))
            return true;
    }
    return check->variables.in_templates ||
           names_have_prefix(check->variables.in_keys, VARS_PREFIX) ||
           catalogue_varies(check->catalogue);
}

/* What a spec is bound to, and how. */
struct bind_terms {
    const struct check_spec *check;
    const struct target_info *target;
    enum secret_form form;
};

/* A template's digest must be that of the real file, so a keyed binding renders it in clear. */
static int render_template(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    const char *file = json_get_text(spec, CHECK_TEMPLATE);
    const char *text = json_get_text(json_object_get(spec, CHECK_TEMPLATES), file);
    if (!text)
        return error_invalid(err,
                             "the template %.300s was not there at the last apply; create it "
                             "beside the fleet file and apply again",
                             file);
    enum secret_form form = terms->form == SECRETS_KEYED ? SECRETS_IN_CLEAR : terms->form;
    json_t *content = template_render(text, terms->target, form, err);
    if (!content)
        return error_prefix(err, "%.300s", file);

    json_put(spec, CHECK_CONTENT, content);
    json_object_del(spec, CHECK_TEMPLATES);
    json_t *names = json_object_get(terms->check->variables.by_template, file);
    if (names_have_prefix(names, SECRETS_PREFIX))
        json_put_flag(spec, CHECK_HAS_SECRET, true);
    return 0;
}

static int expand_fields(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    for (const struct field *field = terms->check->kind->fields; field->name; field++) {
        json_t *value = json_object_get(terms->check->json, field->name);
        if (!value)
            continue;
        value = field->flags & FIELD_VERBATIM
                    ? json_incref(value)
                    : expand_with_secrets(value, terms->target, terms->form, err);
        if (!value)
            return error_prefix(err, "%s", field->name);
        json_put(spec, field->name, value);
    }
    return 0;
}

static int fill_spec(json_t *spec, const struct bind_terms *terms, struct error *err)
{
    const struct check_spec *check = terms->check;
    const char *missing = check_variables_missing(&check->variables, terms->target);
    if (missing)
        return error_invalid(err, "${%s} has no value here", missing);
    if (expand_fields(spec, terms, err) < 0 ||
        (check->variables.template && render_template(spec, terms, err) < 0))
        return -1;
    if (check->has_secret && names_have_prefix(check->variables.in_keys, SECRETS_PREFIX))
        json_put_flag(spec, CHECK_HAS_SECRET, true);
    if (check->concealed)
        json_put_flag(spec, CHECK_CONCEALED, true);
    if (check->kind->catalogue)
        json_put(spec, "catalogue", catalogue_bind(check->catalogue, terms->target));
    return check->kind->bind ? check->kind->bind(spec, err) : 0;
}

/* A source may be named after the host as its inventory spells it, so its aliases are tried too.
 * The error is that for its own name. */
json_t *bound_spec_new(const struct check_spec *check, const struct target_info *target,
                       enum secret_form form, struct error *err)
{
    json_t *spec = json_object();
    int rc = fill_spec(spec, &(struct bind_terms){check, target, form}, err);
    for (size_t i = 0; rc < 0 && i < json_array_size(target->host_aliases); i++) {
        struct error ignored;
        struct target_info respelled = *target;
        respelled.host = json_string_value(json_array_get(target->host_aliases, i));
        json_object_clear(spec);
        rc = fill_spec(spec, &(struct bind_terms){check, &respelled, form}, &ignored);
    }
    if (rc < 0)
        json_set_ref(&spec, NULL);
    return spec;
}

/* Each value ends with a zero byte, which none can hold, and a mark of whether it was there. */
void bound_spec_list_values(struct buf *out, const struct check_spec *check,
                            const struct target_info *target)
{
    const char *name;
    json_t *place;
    json_object_foreach(check->variables.all, name, place) {
        struct error ignored;
        bool has_value = variable_add(out, name, target, SECRETS_IN_CLEAR, &ignored) == 0;
        buf_add(out, has_value ? "\0+" : "\0-", 2);
    }
    catalogue_list_selected(out, check->catalogue, target);
    if (target->host_aliases && json_object_get(check->variables.all, "host"))
        json_write(out, target->host_aliases);
}
