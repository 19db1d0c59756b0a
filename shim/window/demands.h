/* Under WATCH: takes the requests of `stepprof capture` from the run's folder. */
#ifndef SP_WINDOW_DEMANDS_H
#define SP_WINDOW_DEMANDS_H

/*
 * For each tick of the ledger thread, starting before the ledger's first write: a request that is
 * there already was not meant for this process.
 */
void sp_demands_poll(void);

#endif
