/*
 * NVTX loads one tool. Where another has claimed that place and we need it too, we take it, and
 * pass every call on. The handles that the host holds are then that tool's.
 */
#ifndef SP_HOOKS_NVTX_CHAIN_H
#define SP_HOOKS_NVTX_CHAIN_H

/* At load, if armed: has NVTX load this library, in this process and its children. */
void sp_nvtx_offer_injection(void);

/* That function of the tool whose place we took, or NULL. It may load the tool. */
void *sp_nvtx_next_tool(const char *symbol);

/* The names behind its handles. `string` is NULL for the domain's own. Neither takes a lock. */
void sp_nvtx_name_handle(const void *domain, const void *string, const char *interned_name);
/* NULL if it is unknown. */
const char *sp_nvtx_name_of(const void *domain, const void *string);

#endif
