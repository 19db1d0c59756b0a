/* How a program tells the checker which step it is in, and waits for it between steps. */
#ifndef PACING_H
#define PACING_H

void stamp_prepare(void);
void stamp_step(int step);

/* Returns at the next byte of standard input, or at its end. Launches nothing meanwhile. */
void pause_for_checker(void);

#endif
