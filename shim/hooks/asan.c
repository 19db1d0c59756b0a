/*
 * AddressSanitizer ends a program if any preload comes before its runtime, lest that hide its
 * interceptors. Every hook of ours passes its call on, so the check is turned off. The program's
 * own definition of this function, and ASAN_OPTIONS, both come first.
 */
#include "base/compiler.h"

SP_EXPORT const char *__asan_default_options(void);

/* It runs before the sanitizer has its shadow memory. */
__attribute__((no_sanitize_address)) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
