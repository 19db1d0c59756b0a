/* Strings and whole files. The checker is short-lived, so they all last until it exits. */
#ifndef TEXT_H
#define TEXT_H

char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* The file's content, unpacked if it is gzipped. NULL if it is missing or cut short. */
char *text_read(const char *path);

/* The file's last line that is not empty, or "". */
const char *text_last_line(const char *path);
/* The same, but a line that starts with `prefix` is chosen only if all do. */
const char *text_last_line_avoiding(const char *path, const char *prefix);

#endif
