/* What the kinds `file` and `directory` share: reading the keys that both have, and comparing a
 * mode and an owner with facts of the form that checks/file.c describes. */
#ifndef CHECKS_FILE_ATTRIBUTES_H
#define CHECKS_FILE_ATTRIBUTES_H
#include "checks/check.h"

/* A `source` may name other files for each host, and the spec lists them all. More are refused. */
#define SOURCES_MAX 200000

/* The `check` of the fields of these names. They leave a text with variables to `bind`. */
int check_path(json_t **value, struct error *err);
int check_mode(json_t **value, struct error *err);
int check_owner(json_t **value, struct error *err);
int check_sources(json_t **value, struct error *err);

/* Once variables are expanded, read the path, the modes and the owner again. */
int file_attributes_bind(json_t *spec, struct error *err);

/* "a FIFO" for the type "fifo". NULL for a type that no probe reports. */
const char *file_type_in_words(const char *type);

/* Whether the facts of something that exists have a mode and an owner, and no malformed digest. */
bool file_attributes_make_sense(json_t *facts);

/* The attributes compared so far, in words: those that match and those that do not. */
struct file_findings {
    struct verdict *verdict;
    struct buf matches;
    struct buf differences;
    const char *unknown; /* Why one could not be compared, to follow the path. */
};

void file_findings_note(struct file_findings *findings, bool same, const char *attribute,
                        const char *expected, const char *seen);

/* Note the spec's `mode` and `owner`, if it has them. */
void file_attributes_compare(struct file_findings *findings, json_t *spec, json_t *facts);

/* `text` is the `owner` of a bound spec. */
bool file_has_owner(json_t *facts, const char *text);

/* In octal, what chmod would make of the file, or of a new one. */
struct phrase file_mode_wanted(const char *text, json_t *facts);

/* Whether both specs have this key, with different texts. */
bool specs_differ_in(json_t *spec, json_t *other, const char *key);

/* Whether no file can have the modes and the owners of both bound specs. */
bool file_attributes_contradict(json_t *spec, json_t *other);
#endif
