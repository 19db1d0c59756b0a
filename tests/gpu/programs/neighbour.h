/* A second thread that uses CUDA beside the training loop. It does one of two jobs. */
#ifndef NEIGHBOUR_H
#define NEIGHBOUR_H

/* Each returns once the other thread has done it. An invalidated capture ends the program. */
void neighbour_begin_capture(void);
void neighbour_end_capture(void);

void neighbour_keep_synchronising(void);

/* Ends the thread, if there is one. It first replays what it captured. */
void neighbour_finish(void);

#endif
