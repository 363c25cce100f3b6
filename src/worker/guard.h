/* The guard: a process that watches the lease of a step on trial, and undoes the step if that runs
 * out. It needs neither the agent nor the network, and runs from guard/saved_worker.h's copy.
 *
 * The worker starts one with each lease, the agent starts one if it finds none, and systemd starts
 * one at a boot. Two at once do no harm, since a guard keeps all it knows in the lease and acts
 * only under the fix lock. It ends once the lease is settled or gone. */
#ifndef WORKER_GUARD_H
#define WORKER_GUARD_H

/* Do what `option` of guard/launch.h says, and return the exit status; or -1 for another option. */
int guard_serve(const char *program, const char *option, const char *state);
#endif
