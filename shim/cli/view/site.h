/* A private temporary folder that holds one page, under a name that cannot be guessed. */
#ifndef SP_CLI_VIEW_SITE_H
#define SP_CLI_VIEW_SITE_H

#include <sys/types.h>

struct sp_site {
    const char *folder;
    const char *page_name, *page_path; /* the caller writes this file */
    pid_t sweeper;
    int leash;
};

/* The folder is removed when this process ends, even by SIGKILL. Ends the process on failure. */
struct sp_site sp_site_create(void);
/* Returns once it is gone. */
void sp_site_remove(struct sp_site *site);
/* Lets it outlive this process. */
void sp_site_keep(struct sp_site *site);

#endif
