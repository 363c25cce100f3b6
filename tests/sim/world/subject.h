/* The few things that simulated hosts have and checks look at. Each is at some version, a small
 * number, which the real kinds see as a file's content, a package's version or a command's output.
 */
#ifndef SIM_SUBJECT_H
#define SIM_SUBJECT_H
#include "base/json.h"

enum subject { MOTD, OPENSSL, FIRMWARE, KUBE, CERTIFICATE, RELEASE, INTERMEDIATE };
#define SUBJECT_COUNT 4 /* The others have files of their own: certificate.h and polled.h. */
#define CHECK_COUNT 7

/* Where a check may look for its subject: two paths, two package names... */
#define PLACE_COUNT 2

extern const char *const subject_names[CHECK_COUNT + 1]; /* And those of their checks. */

#define VERSION_LABEL "version"
#define VERSION_BY_LABEL (-1) /* For the commands alone. */

#define SPOILT_VERSION 9 /* That no check asks for. */

#define POLICY "careful" /* The one that checks are enforced under. */

#define FIX_TIMEOUT_MS (30 * SECOND_MS)

/* What an operator wants of a subject. A duration of 0 means the default. */
struct wish {
    int version; /* 0: no such check. */
    int place;
    bool workers_only;
    bool degrade;
    bool phased; /* Its fix has two phases, of which only the second installs anything. */
    bool undoable, enforced;
    bool needs_motd;
    bool by_var; /* VERSION_BY_LABEL goes by the host's `vars` instead. */
    const char
        *template;      /* For the file: in place of its content. Its version is still installed. */
    const char *reboot; /* "true", "if-needed" or NULL. */
    int64_t interval_ms, timeout_ms, retry_max_ms;
};

/* The check as a fleet file has it. */
json_t *wish_write(enum subject subject, struct wish wish);

/* The reverse, with the defaults filled in. Accepts NULL. A template's version is left at 0. */
struct wish wish_read(enum subject subject, json_t *check);

/* The place that a check, or a probe's input, names. */
int subject_place(enum subject subject, json_t *input);

/* What the input of a fix would install, and where. */
int subject_fix_version(json_t *input);
int subject_fix_place(json_t *input);
bool subject_fix_only_prepares(json_t *input);

/* What the real probe would report. */
json_t *subject_facts(enum subject subject, int version);
#endif
