/* What a store needs of the core: records, and the outcome of committing them. */
#ifndef CORE_RECORD_H
#define CORE_RECORD_H
#include "core/record/history.h"
#include "core/record/record.h"

#endif
