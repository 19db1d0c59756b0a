# One test runs the GPU kit's PyTorch row on the simulator.

real-programs: gpu-programs
