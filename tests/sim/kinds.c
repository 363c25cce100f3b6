/* Linked in place of checks/kinds.c, so that a world has no built-in checks. */
#include "checks/kinds.h"

const struct check_kind *const check_kinds[] = {&command_kind, &file_kind, &package_kind, NULL};
