/* Records what holds up a program's event loop, which runs on its main thread: long turns, in that
 * thread's CPU time, and calls that block. The build option MUSTER_TURNS links it in.
 *
 * Each process writes a file in the folder $TURNS_FOLDER, a line at a time, so that a kill loses
 * nothing. scripts/lib/turns.py sums the files up. Tabs divide a line:
 *   program  PATH   LABEL                The first line. The label says what was being run
 *   turn     PHASE  MICROSECONDS         Has ended, over the limit or as the phase's longest so far
 *   busy     PHASE  MICROSECONDS  STACK  Is over the limit and still going on
 *   blocked  PHASE  FUNCTION      STACK  Once for each phase and stack
 * A stack has a field OBJECT+OFFSET for each frame, the innermost first. */
#ifndef TURNS_RECORDER_H
#define TURNS_RECORDER_H
#include <stdbool.h>

/* Only while it serves does a program promise not to stall. Stopping is final. */
enum phase { PHASE_STARTING, PHASE_SERVING, PHASE_STOPPING, PHASE_COUNT };

/* Whether a recording is being made, and the caller is on the loop's thread. */
bool recorder_is_watching(void);

/* These do nothing unless it is watching, and leave errno alone. A new phase starts a new turn. */
void recorder_enter(enum phase phase);
void recorder_end_turn(void);
void recorder_note_blocking(const char *function);
#endif
