/* Reads and tests a constraint on a package's version, such as "1.2", ">= 3.0.15", "!= 1.1" or
 * ">= 1, < 2". */
#ifndef CHECKS_VALUES_CONSTRAINT_H
#define CHECKS_VALUES_CONSTRAINT_H
#include "base/text.h"
#include "checks/values/version.h"

/* These bounds give a constraint a fixed size, so that judging allocates nothing for it. One that
 * exceeds them is refused. */
#define CONSTRAINT_TERMS_MAX 16
#define CONSTRAINT_VERSION_BYTES_MAX 128

struct constraint {
    size_t count;
    struct constraint_term {
        bool older, level, newer; /* Which results of a comparison it accepts. */
        char version[CONSTRAINT_VERSION_BYTES_MAX + 1];
    } terms[CONSTRAINT_TERMS_MAX];
};

enum constraint_result {
    CONSTRAINT_UNMET,
    CONSTRAINT_MET,
    CONSTRAINT_MET_BY_EPOCH, /* 1:9.2 against ">= 9.8": true, but perhaps not what was meant. */
};

int constraint_parse(const char *text, struct constraint *constraint, struct error *err);

/* A term without a revision holds for every revision. One without an epoch has epoch 0, as the
 * package managers have it, except that "=" and "!=" then hold for every epoch. */
enum constraint_result constraint_test(const struct constraint *constraint,
                                       enum version_rules rules, const char *version);

/* Whether no version can meet both, under the rules of dpkg or of rpm. */
bool constraint_excludes(const struct constraint *constraint, const struct constraint *other);
#endif
