/* Drops root's rights for a maintenance task such as --restore, which must not leave files in a
 * service's data folder that the service cannot open. */
#ifndef CONTROLLER_SETUP_FOLDER_OWNER_H
#define CONTROLLER_SETUP_FOLDER_OWNER_H
#include "base/error.h"

/* If we are root and another user runs the controller in this folder, become that user for good.
 * Call it before any thread starts. */
int folder_owner_become(const char *folder, struct error *err);
#endif
