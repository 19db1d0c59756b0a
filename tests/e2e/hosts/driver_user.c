/* A library that is linked to the driver, as a Python extension is. */
int cuCtxSynchronize(void);

int use_driver(void)
{
    return cuCtxSynchronize() + 1;
}
