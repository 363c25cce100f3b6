/* What the build writes from the CLI's tables of commands. Both go to standard output. */
#ifndef REFERENCE_H
#define REFERENCE_H

/* muster(1), up to the sections that man/muster.roff has. */
void man_print(void);

/* A function for bash and zsh. `_muster_offers "muster host"` prints what may come next, each as
 * WORD or WORD:DESCRIPTION on a line, with "/" for any path. It knows each command, each start of
 * one, and each command followed by a flag that takes a value; for anything else it fails. */
void offers_print(void);
#endif
