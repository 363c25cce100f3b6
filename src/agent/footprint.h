/* Keeps an idle agent small. */
#ifndef AGENT_FOOTPRINT_H
#define AGENT_FOOTPRINT_H

/* Give back free heap, and unmap the pages of code that start-up and the handshake touched. They
 * stay in the page cache, and return from there when they are next needed. */
void footprint_shrink(void);
#endif
