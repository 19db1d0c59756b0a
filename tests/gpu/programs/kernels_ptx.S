/* The preprocessed kernels.ptx, as a C string. */
    .section .rodata
    .global kernels_ptx
    .balign 8
kernels_ptx:
    .incbin "kernels.ptx"
    .byte 0

    .section .note.GNU-stack, "", %progbits
