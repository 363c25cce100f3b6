/* Look-alike characters (typography.h) in YAML's keys and values. YAML reads them as content, so a
 * selector or a path that has one means something else than it shows. */
#ifndef FORMATS_YAML_PASTED_H
#define FORMATS_YAML_PASTED_H
#include <stdbool.h>

/* An unquoted text without odd spaces at its ends, and without invisible characters except beside
 * other scripts and emoji, which need them. The caller frees it. NULL if that changes nothing. */
char *yaml_pasted_tidy(const char *text);

/* What is wrong with an unquoted key whose look-alikes upset the structure; or NULL. */
const char *yaml_pasted_key_fault(const char *key);

/* A warning for a text that probably does not mean what it shows; or NULL. */
const char *yaml_pasted_warning(const char *text, bool quoted);
#endif
