/* Package versions, [EPOCH:]UPSTREAM[-REVISION], in the order that dpkg or rpm puts them. */
#ifndef CHECKS_VALUES_VERSION_H
#define CHECKS_VALUES_VERSION_H

enum version_rules { VERSION_DPKG, VERSION_RPM };

enum version_part {
    VERSION_EPOCH = 1 << 0,
    VERSION_UPSTREAM = 1 << 1,
    VERSION_REVISION = 1 << 2,
    VERSION_WHOLE = VERSION_EPOCH | VERSION_UPSTREAM | VERSION_REVISION,
};

/* The parts that `version` spells out. */
unsigned version_parts(const char *version);

/* Negative, zero or positive as `a` is older than, level with or newer than `b` in the given
 * `parts`. Any text can be compared, and numbers may have any length. */
int version_compare(enum version_rules rules, const char *a, const char *b, unsigned parts);
#endif
