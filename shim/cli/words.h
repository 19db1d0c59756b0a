/* Strings for a short-lived process: none is freed, and running out of memory ends it. */
#ifndef SP_CLI_WORDS_H
#define SP_CLI_WORDS_H

#include "base/text.h"
#include "base/vec.h"

/* `items` ends with NULL once it has any, so it can be given to exec. */
typedef SP_VEC(const char *) sp_words;

_Noreturn void sp_out_of_memory(void);

/* Takes the text's content, and leaves it empty. */
const char *sp_keep(struct sp_text *text);
SP_PRINTF(1) const char *sp_format(const char *format, ...);
const char *sp_replaced(const char *string, const char *old, const char *replacement);
/* Someone else's text, made safe for a message. */
const char *sp_shown(const char *string);
/* From a|b|c: "a, b or c". */
const char *sp_listed(const char *choices, const char *conjunction);

bool sp_is_utf8(const char *string);
bool sp_is_choice(const char *choices, const char *word);

void sp_words_add(sp_words *words, const char *word);
/* At any of `separators`, leaving out empty words. `string` may be NULL. */
sp_words sp_split(const char *string, const char *separators);
const char *sp_join(const sp_words *words, const char *separator);

#endif
