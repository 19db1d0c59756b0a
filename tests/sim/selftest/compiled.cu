// What nvcc generates for a launch must work on the simulated runtime, static or shared.
#include <cstdio>

__device__ int counter;

template <int Step> __global__ void count()
{
    counter += Step;
}

int main()
{
    count<1><<<dim3(2, 3), 32>>>();
    cudaLaunchKernel(count<2>, 4, 32, nullptr);
    cudaError_t launched = cudaGetLastError();
    cudaError_t synchronised = cudaDeviceSynchronize();
    std::printf("%s %s\n", cudaGetErrorName(launched), cudaGetErrorName(synchronised));
}
