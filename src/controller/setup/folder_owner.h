/* An errand that root runs on a service's data folder must not leave files there that the
 * service cannot open. */
#ifndef CONTROLLER_SETUP_FOLDER_OWNER_H
#define CONTROLLER_SETUP_FOLDER_OWNER_H
#include "base/error.h"

/* If we are root and another user runs the controller in this folder, become that user for good.
 * Call it before any thread starts. */
int folder_owner_become(const char *folder, struct error *err);
#endif
