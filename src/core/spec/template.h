/* A template is the text of a file in which Muster's variables (variables.h) expand. Config files
 * have variables of their own, so any other ${...} stays as it is, and `$${` escapes only ours. */
#ifndef CORE_SPEC_TEMPLATE_H
#define CORE_SPEC_TEMPLATE_H
#include "core/spec/variables.h"

/* The text for one target, as a new string; NULL if a variable has no value there, or if the result
 * is too large. */
json_t *template_render(const char *text, const struct target_info *target, enum secret_form form,
                        struct error *err);

/* As expand_list_names(). The place of each name is "FILE:LINE". */
void template_list_names(const char *file, const char *text, json_t *names);

/* A sentence, to be freed, about the first ${...} that is nearly one of ours; or NULL. */
char *template_find_near_miss(const char *file, const char *text);
#endif
