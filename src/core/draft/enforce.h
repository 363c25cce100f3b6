/* Enforcement: the core rolls a check with `enforce` out unasked, under that policy.
 *
 * Each set of such checks (enforced_sets.h) has one STANDING rollout for as long as its spec stays
 * the same. That is an ordinary rollout, so every wave, limit, window and lock holds for it. When a
 * host drifts or joins, a step is opened in it, so rollouts never pile up. What has failed, been
 * undone, paused or aborted is remembered in it, and so is not repeated.
 *
 * Its spec is proven once its last wave has started, or if the hosts matched it already. Until then
 * every step goes through the waves. After that a new step HEALS, and its failure stops no other.
 * It also has no soak if its host has had the spec before.
 *
 * The marks in model/dirty.h set the search going. */
#ifndef CORE_DRAFT_ENFORCE_H
#define CORE_DRAFT_ENFORCE_H

struct core;

void enforcement_init(struct core *core);
#endif
