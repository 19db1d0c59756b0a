/* Failures and delays of named functions, as the controls ask for them. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

struct sim_faults {
    struct sim_fault *failures, *delays;
};

/* Reads SIM_<LIBRARY>_FAIL and _DELAY, whose functions' names start with `library`. */
struct sim_faults sim_faults_parse(const char *library, const char *fail, const char *delay);
/* Sleeps as asked, and returns the error for this call, or 0. */
int sim_faults_inject(const struct sim_faults *faults, const char *function);

#endif
