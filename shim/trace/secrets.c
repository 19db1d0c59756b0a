/*
 * A secret is known by its name (a flag, a variable or a JSON key), by its place in a URL, or by
 * its prefix. An argument may itself be a shell command or JSON, so all are looked for anywhere in
 * it. Characters are classed by hand, since <ctype.h> follows the host's locale.
 */
#include "trace/secrets.h"

#define SPACES " \t\r\n"
#define QUOTES "\"'"
#define LONGEST_NAME 96
#define SHORTEST_TOKEN 16 /* after its prefix */
/* Secrets shrink to a mask, so more is read than will be shown. */
#define READ_FACTOR 4

/* How the name of a secret ends, in lower case and without separators. */
static const char *const secret_endings[] = {
    "password",      "passwd",     "passphrase",   "secret",           "secrets",
    "token",         "apikey",     "apikeys",      "accesskey",        "secretkey",
    "privatekey",    "accountkey", "keyid",        "credential",       "credentials",
    "authorization", "cookie",     "signature",    "connectionstring", "authkey",
    "authtokens",    "apitokens",  "accesstokens", "webhook",          "webhookurl",
};
/* The same, but only as a whole last word: not monkey, bypass or compat. */
static const char *const secret_words[] = {"key", "pass", "pwd", "pw",  "auth", "bearer",
                                           "pat", "sig",  "sas", "jwt", "dsn"};
/* In machine learning, a token or a key after one of these words is plain data. */
static const char *const plain_qualifiers[] = {
    "eos",   "bos",     "pad",   "unk",  "sep",     "cls",      "mask",   "stop",   "end",
    "start", "special", "image", "per",  "max",     "min",      "next",   "first",  "last",
    "input", "output",  "label", "text", "prompt",  "response", "answer", "reward", "metric",
    "sort",  "data",    "cache", "json", "forward", "backward", "single", "no",     "use",
};
static const char *const token_prefixes[] = {
    "hf_",         "sk-",    "sk_live_", "rk_live_",  "ghp_",  "gho_",  "ghs_", "ghu_", "ghr_",
    "github_pat_", "glpat-", "xoxb-",    "xoxp-",     "xoxa-", "xapp-", "AKIA", "ASIA", "AIza",
    "ya29.",       "eyJ",    "nvapi-",   "wandb_v1_", "pypi-", "dapi",  "gsk_", "xai-",
};
/* A word that stands before the secret itself, as in an Authorization header. */
static const char *const schemes[] = {"bearer", "basic", "token"};
/* Flags whose value is USER:PASSWORD. */
static const char *const login_flags[] = {"-u", "--user", "--proxy-user"};

#define IS_LISTED(list, word, length) is_listed(list, SP_COUNT(list), word, length)

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_alphanumeric(char c)
{
    return is_upper(c) || is_lower(c) || (c >= '0' && c <= '9');
}

static char lowered(char c)
{
    return is_upper(c) ? (char)(c - 'A' + 'a') : c;
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static size_t name_length(const char *at)
{
    size_t length = 0;
    while (is_alphanumeric(at[length]) || is_one_of(at[length], "_-."))
        length++;
    return length;
}

static bool is_listed(const char *const *list, size_t count, const char *word, size_t length)
{
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < length && list[i][same] == lowered(word[same]))
            same++;
        if (same == length && list[i][same] == '\0')
            return true;
    }
    return false;
}

static bool names_secret(const char *name, size_t length)
{
    /* A number at the end, as in API_KEY_2, says nothing. */
    while (length > 0 && !is_upper(name[length - 1]) && !is_lower(name[length - 1]))
        length--;
    char letters[LONGEST_NAME] = "";
    size_t count = 0;
    size_t last_word = 0;
    size_t word_before = 0;
    for (size_t i = length - SP_MIN(length, sizeof letters); i < length; i++) {
        if (!is_alphanumeric(name[i]))
            continue;
        if (i > 0 &&
            (!is_alphanumeric(name[i - 1]) || (is_upper(name[i]) && is_lower(name[i - 1])))) {
            /* A section of a configuration, as in data.token, does not qualify its key. */
            word_before = name[i - 1] == '.' ? count : last_word;
            last_word = count;
        }
        letters[count++] = lowered(name[i]);
    }
    const char *word = letters + last_word;
    size_t word_length = count - last_word;
    bool is_secret_word = IS_LISTED(secret_words, word, word_length);
    if ((is_secret_word || (word_length == 5 && memcmp(word, "token", 5) == 0)) &&
        IS_LISTED(plain_qualifiers, letters + word_before, last_word - word_before))
        return false;
    for (size_t start = 0; start < count; start++) {
        if (IS_LISTED(secret_endings, letters + start, count - start))
            return true;
    }
    return is_secret_word;
}

/* Random characters, where a name such as hf_model_for_the_second_stage has only words. */
static bool is_known_token(const char *word, size_t length)
{
    for (size_t i = 0; i < SP_COUNT(token_prefixes); i++) {
        size_t start = strlen(token_prefixes[i]);
        if (length < start + SHORTEST_TOKEN || memcmp(word, token_prefixes[i], start) != 0)
            continue;
        size_t run = 0;
        size_t case_changes = 0;
        for (size_t at = start; at < length; at++) {
            run = is_alphanumeric(word[at]) ? run + 1 : 0;
            case_changes +=
                is_upper(word[at]) && is_alphanumeric(word[at - 1]) && !is_upper(word[at - 1]);
            if (run >= SHORTEST_TOKEN || case_changes >= 4)
                return true;
        }
    }
    return false;
}

/* Each of the mask_ functions adds what it takes, and returns the rest. */

static const char *copy_until(struct sp_text *out, const char *at, const char *end)
{
    sp_text_bytes(out, at, (size_t)(end - at));
    return end;
}

/* A quote may be escaped, as in JSON inside a shell's double quotes. Returns its length. */
static size_t quote_length(const char *at)
{
    size_t backslashes = strspn(at, "\\");
    return is_one_of(at[backslashes], QUOTES) ? backslashes + 1 : 0;
}

/* `at` follows the opening quote. A quote with more backslashes than that one is inside. */
static const char *closing_quote(const char *at, size_t length)
{
    char quote = at[-1];
    while (*at) {
        size_t backslashes = strspn(at, "\\");
        bool is_escaped = quote == '"' && backslashes % (2 * length) != length - 1;
        if (at[backslashes] == quote && !is_escaped)
            return at + backslashes - SP_MIN(backslashes, length - 1);
        at += backslashes + (at[backslashes] != '\0');
    }
    return at;
}

static const char *closing_bracket(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        depth += is_one_of(*at, "[{");
        if (is_one_of(*at, "]}") && --depth == 0)
            return at + 1;
    }
    return at;
}

static const char *mask_value(struct sp_text *out, const char *at, const char *stops)
{
    size_t quote = quote_length(at);
    const char *end = NULL;
    if (quote > 0) {
        at = copy_until(out, at, at + quote);
        end = closing_quote(at, quote);
    } else if (is_one_of(*at, "[{")) {
        end = closing_bracket(at);
    } else {
        size_t word = strcspn(at, SPACES);
        if (at[word] && IS_LISTED(schemes, at, word))
            at = copy_until(out, at, at + word + strspn(at + word, SPACES));
        for (end = at; *end && !is_one_of(*end, stops);)
            end += *end == '\\' && end[1] && !is_one_of(end[1], QUOTES) ? 2 : 1;
    }
    if (end > at)
        sp_text_add(out, SP_MASK);
    return end;
}

/* `at` follows "://". A password may hold an @ or a slash, and a lone user name may be a token. */
static const char *mask_login(struct sp_text *out, const char *at)
{
    size_t length = strcspn(at, SPACES QUOTES);
    size_t authority = SP_MIN(length, strcspn(at, "/"));
    const char *colon = memchr(at, ':', authority);
    bool is_port = colon && colon + 1 + strspn(colon + 1, "0123456789") == at + authority;
    const char *end = memrchr(at, '@', authority);
    if (!end && colon && !is_port)
        end = memchr(colon, '@', length - (size_t)(colon - at));
    if (!end)
        return at;
    if (colon && colon + 1 < end)
        copy_until(out, at, colon + 1);
    else if (end - at < SHORTEST_TOKEN)
        return at;
    sp_text_add(out, SP_MASK);
    return end;
}

/* USER:PASSWORD, but not a container's UID:GID. */
static const char *mask_password(struct sp_text *out, const char *at, const char *stops)
{
    const char *user = at + quote_length(at);
    size_t length = strcspn(user, ":/" SPACES);
    /* After python -u, it may be a NAME=VALUE of which all is secret. */
    const char *sign = memchr(user, '=', length);
    if (sign && names_secret(user, (size_t)(sign - user)))
        return at;
    if (user[length] != ':' || user[length + 1] == '/' || strspn(user, "0123456789") == length)
        return at;
    return mask_value(out, copy_until(out, at, user + length + 1), user > at ? QUOTES : stops);
}

static bool looks_like_command(const char *text)
{
    return strstr(text, " -") || strstr(text, ".py") || strstr(text, "; ") || strstr(text, " && ");
}

/* What follows a name, which is `argument`'s first word or lies inside it. */
static const char *mask_after_name(struct sp_text *out, const char *argument, const char *name,
                                   const char *at)
{
    size_t length = (size_t)(at - name);
    const char *next = at + strspn(at, SPACES);
    bool starts_argument = name == argument + strspn(argument, "+~");
    if (IS_LISTED(login_flags, name, length) && (next > at || *at == '='))
        return mask_password(out, copy_until(out, at, next + (*at == '=')), SPACES);
    if (!names_secret(name, length))
        return at;

    const char *sign = at + quote_length(at);
    bool is_quoted = sign > at;
    sign += strspn(sign, SPACES);
    if (is_one_of(*sign, "=:") && strncmp(sign, "://", 3) != 0) {
        const char *value = sign + 1 + strspn(sign + 1, SPACES);
        const char *stops = is_quoted ? SPACES ",}]" : SPACES;
        if (name > argument && is_one_of(name[-1], "?&"))
            stops = SPACES QUOTES "&";
        else if (name > argument && is_one_of(name[-1], QUOTES) && !is_quoted)
            stops = name[-1] == '"' ? "\"" : "'";
        /* NAME=VALUE is one value, spaces and all, unless it goes on as a shell command does. */
        else if (starts_argument && (*name == '-' || !looks_like_command(value)))
            stops = "";
        return mask_value(out, copy_until(out, at, value), stops);
    }
    /* A flag and its value, in a shell command or in a list of strings. */
    if (is_quoted && *name == '-' && *sign == ',')
        next = sign + 1 + strspn(sign + 1, SPACES);
    bool takes_next = *name == '-' || strncmp(name, "Bearer ", 7) == 0;
    if (takes_next && next > at && strncmp(next + quote_length(next), "--", 2) != 0)
        return mask_value(out, copy_until(out, at, next), *name == '-' ? SPACES : SPACES QUOTES);
    return at;
}

static void mask_argument(struct sp_text *out, const char *argument)
{
    for (const char *at = argument; *at;) {
        const char *name = at;
        size_t length = name_length(at);
        if (strncmp(at, "://", 3) == 0) {
            at = mask_login(out, copy_until(out, at, at + 3));
        } else if (strncmp(at, "-----BEGIN", 10) == 0) {
            sp_text_add(out, SP_MASK);
            return;
        } else if (length == 0) {
            at = copy_until(out, at, at + 1);
        } else if (is_known_token(at, length)) {
            sp_text_add(out, SP_MASK);
            at += length;
        } else {
            at = mask_after_name(out, argument, name, copy_until(out, at, at + length));
        }
    }
}

/* Or a key whose value follows, as in: aws configure set aws_secret_access_key VALUE. */
static bool is_secret_flag(const char *argument)
{
    size_t length = name_length(argument);
    return argument[length] == '\0' && names_secret(argument, length) &&
           (*argument == '-' || strchr(argument, '_'));
}

void sp_secrets_add_command(struct sp_text *text, int count, char *const *arguments, size_t limit)
{
    struct sp_text argument = {0};
    struct sp_text masked = {0};
    size_t start = text->length;
    for (int i = 0; i < count && arguments[i] && text->length - start < limit; i++) {
        const char *previous = i > 0 ? arguments[i - 1] : "";
        size_t length = strnlen(arguments[i], READ_FACTOR * limit);
        bool is_cut = arguments[i][length] != '\0';
        /* The word at a cut might be the start of a secret that only its end gives away. */
        while (is_cut && length > 0 && !is_one_of(arguments[i][length], SPACES))
            length--;
        sp_text_reset(&argument);
        sp_text_reset(&masked);
        sp_text_bytes(&argument, arguments[i], length);
        const char *rest = sp_text_string(&argument);
        if (is_secret_flag(previous) && strncmp(rest, "--", 2) != 0) {
            sp_text_add(&masked, SP_MASK);
        } else {
            if (IS_LISTED(login_flags, previous, strlen(previous)))
                rest = mask_password(&masked, rest, "");
            mask_argument(&masked, rest);
        }
        sp_text_add(&masked, is_cut ? "..." : "");
        sp_text_add(text, i > 0 ? " " : "");
        sp_text_excerpt(text, sp_text_string(&masked), limit - (text->length - start));
    }
    sp_text_free(&argument);
    sp_text_free(&masked);
}
