/* Notices a call that does not return, and a process that makes none. */
#ifndef SP_WINDOW_SLOW_HANGS_H
#define SP_WINDOW_SLOW_HANGS_H

/* After each sp_lookout_look(). */
void sp_hangs_attend(void);

#endif
