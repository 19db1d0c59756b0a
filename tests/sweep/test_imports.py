"""The sweep knows of every function that the library takes from libc."""

from sweep.sites import SWEPT, imports, wrapped

# What these call is imported under another name.
WRAPPED_AS = {
    "__cxa_atexit": "atexit",
    "__cxa_at_quick_exit": "at_quick_exit",
}

NOT_FAILED = {
    "it only computes": """
        memchr memcmp memcpy memmem memmove memrchr memset snprintf vsnprintf stpcpy strchr
        strchrnul strcmp strcpy strcspn strlen strncasecmp strcasecmp strncmp strnlen strpbrk
        strrchr __isoc99_sscanf __isoc23_sscanf __isoc23_strtol __isoc23_strtoul __isoc23_strtoull
        strsep strspn strstr strcasestr strtol strtoul strtoull strerror_r sigaddset sigemptyset
        sigfillset sigismember __sched_cpucount __ctype_b_loc __ctype_tolower_loc""",
    "it only reads the process's own state": """
        __errno_location clock_gettime dl_iterate_phdr dlerror getenv getpid getppid geteuid getuid
        getpagesize pthread_getcpuclockid pthread_self sigpending sysconf""",
    "it has no failure, given valid arguments": """
        pthread_attr_destroy pthread_attr_getstack pthread_attr_init pthread_attr_setdetachstate
        pthread_attr_setstacksize pthread_mutex_init pthread_mutex_lock pthread_mutex_trylock
        pthread_mutex_unlock pthread_once pthread_setcancelstate pthread_sigmask sched_yield
        sigtimedwait""",
    "it gives back memory, a handle or a stream that was only read": """
        closedir dlclose fclose free globfree munmap""",
    "it only tunes a thread or pages, which work as they are": """
        madvise pthread_setname_np sched_getaffinity sched_getscheduler sched_setaffinity
        sched_setscheduler""",
    "it is a variable": "environ __environ __progname program_invocation_short_name",
    "it does not return": "__stack_chk_fail abort exit",
    "with no memory it sorts in place": "qsort",
    "it finds dlsym in libc, which is mapped, and allocates only to report a miss": "dlvsym",
    "it is for gettid, exit_group and futex waits, which may return early anyway": "syscall",
    "only the injector uses it": "vasprintf _dl_find_object",
}


def unknown(names):
    excused = {name for listed in NOT_FAILED.values() for name in listed.split()}
    return {name for name in names if WRAPPED_AS.get(name, name) not in wrapped() | excused}


def test_each_import_is_swept_or_excused():
    assert "calloc" in imports(SWEPT)
    assert not unknown(imports(SWEPT)), "add these to calls.def, or to NOT_FAILED with a reason"


def test_a_new_fallible_import_would_be_noticed():
    assert unknown({"malloc", "strlen", "posix_memalign"}) == {"posix_memalign"}
