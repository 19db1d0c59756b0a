#ifndef SP_BASE_VERSION_H
#define SP_BASE_VERSION_H

#define SP_VERSION "0.1.0"
/* Of ledgers and traces. It changes only when an older reader would misread them. */
#define SP_FORMAT 1

#endif
