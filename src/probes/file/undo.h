/* The undo of a path that any kind has changed through a direct transaction. */
#ifndef PROBES_FILE_UNDO_H
#define PROBES_FILE_UNDO_H
#include "probes/frame/probe.h"

undo_action file_check_entry, file_restore_entry;
#endif
