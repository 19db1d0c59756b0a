/*
 * A failure of our own, such as of an allocation, after which no count or window can be vouched
 * for. Whoever meets one notes it here and carries on without what it wanted. From then on no
 * window is called complete, and the user is told once.
 */
#ifndef SP_BASE_MISHAP_H
#define SP_BASE_MISHAP_H

/* `what` is a static clause. The first one stays. Takes no lock and allocates nothing. */
void sp_mishap_note(const char *what);
void sp_mishap_note_no_memory(void);

/* NULL if there has been none. */
const char *sp_mishap(void);

/* Logs it, once. The caller holds no lock. */
void sp_mishap_report(void);

/* Goes around each allocation whose failure is not reported in some other way. */
static inline void *sp_allocated(void *memory)
{
    if (!memory)
        sp_mishap_note_no_memory();
    return memory;
}

#endif
