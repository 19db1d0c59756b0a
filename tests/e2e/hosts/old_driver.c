/* A driver that lacks nearly every function, and that dlclose can unload. */
int cuCtxSynchronize(void)
{
    return 42;
}
