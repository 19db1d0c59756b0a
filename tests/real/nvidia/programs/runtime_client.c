/* Calls the CUDA runtime, and prints the results. Each call has one prototype in 12.9 and 13. */
#include "client.h"

#include <cuda_runtime_api.h>

int main(void)
{
    dim3 one = {1, 1, 1};
    char bytes[2] = {0};
    int number = 0;
    void *launch = NULL;

    SHOW(cudaGetDeviceCount(&number));
    SHOW(cudaDriverGetVersion(&number));
    SHOW(number);
    SHOW(cudaRuntimeGetVersion(&number));
    SHOW(number);
    SHOW(cudaLaunchKernel((void *)main, one, one, NULL, 0, NULL));
    SHOW(cudaGraphLaunch(NULL, NULL));
    SHOW(cudaMemcpy(&bytes[0], &bytes[1], 1, cudaMemcpyDeviceToHost));
    SHOW(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamSynchronize(NULL));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetDriverEntryPointByVersion("cuLaunchKernel", &launch, 4000, 0, NULL));
    SHOW(cudaGetLastError());
    return EXIT_SUCCESS;
}
