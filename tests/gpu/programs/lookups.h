/* Whose functions cuGetProcAddress hands out, once the driver is initialised. */
#ifndef LOOKUPS_H
#define LOOKUPS_H

/* Ends the program unless all are stepprof's when it is armed, and the driver's when it is not. */
void lookups_verify(void);

#endif
