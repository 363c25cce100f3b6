/* The one table of kinds. It has a file to itself so that the simulator can link its own. */
#include "checks/check.h"

const struct check_kind *const check_kinds[] = {NULL};
