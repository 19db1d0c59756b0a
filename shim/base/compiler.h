/* Compiler attributes and the smallest helpers. */
#ifndef SP_BASE_COMPILER_H
#define SP_BASE_COMPILER_H

#define SP_EXPORT __attribute__((visibility("default")))
/* On a declaration, lets the hot path address a variable directly instead of through the GOT. */
#define SP_HIDDEN __attribute__((visibility("hidden")))
/* Initial-exec TLS never allocates or takes the loader's lock on first use. */
#define SP_TLS _Thread_local __attribute__((tls_model("initial-exec")))
#define SP_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define SP_INLINE static inline __attribute__((always_inline))
/* For what dlsym runs: a sanitizer calls that as it starts, before its own checks can work. */
#define SP_UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#define SP_LIKELY(condition) __builtin_expect(!!(condition), 1)

#define SP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* For qsort(). */
#define SP_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
