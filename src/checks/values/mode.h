/* Reads a file's mode as chmod takes it: in octal, or as changes such as "u=rw,go-w". */
#ifndef CHECKS_VALUES_MODE_H
#define CHECKS_VALUES_MODE_H
#include <stdbool.h>

/* Change `*mode`, which holds permission bits, as the text says. Returns whether it is a mode.
 * An octal one sets every bit, of a folder too. Changes that name nobody assume a umask of 022. */
bool mode_apply(const char *text, bool is_folder, unsigned *mode);

bool mode_is_octal(const char *text);
#endif
