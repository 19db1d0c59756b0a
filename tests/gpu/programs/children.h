/* Forked children that use no CUDA, like a data loader's workers. */
#ifndef CHILDREN_H
#define CHILDREN_H

/* One child ends by exit and one by _exit. Prints how each ended, for the checker to compare. */
void children_fork_and_reap(void);

#endif
