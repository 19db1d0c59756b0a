/* How a program tells the checker which step it is in, and waits for it between steps. */
#ifndef PACING_H
#define PACING_H

void stamp_prepare(void);
void stamp_step(int step);

/* Returns at the next byte of standard input, or at its end. Launches nothing meanwhile. */
void pause_for_checker(void);
/* Waits a little, unless the checker has spoken or gone. */
void dawdle_for_checker(void);
/* Blocks in a sync, behind a host function that waits for the checker. */
void hang_for_checker(void);

#endif
