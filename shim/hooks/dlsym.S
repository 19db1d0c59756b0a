/*
 * dlsym answers RTLD_NEXT and RTLD_DEFAULT by its caller's address, so this hook must leave the
 * host's return address in place. It only ever jumps, which no C compiler would promise.
 *
 * Names that do not start with "cu" go straight on; sp_dlsym_choose() decides for the rest.
 */
    .text
    .globl dlsym
    .type dlsym, %function
    .hidden sp_next_dlsym
    .hidden sp_dlsym_choose
    .p2align 4
dlsym:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    movq sp_next_dlsym(%rip), %rax
    testq %rax, %rax
    jz 1f
    testq %rsi, %rsi
    jz 2f
    cmpb $'c', (%rsi)
    jne 2f
    cmpb $'u', 1(%rsi)
    jne 2f
1:  subq $24, %rsp
    .cfi_adjust_cfa_offset 24
    movq %rdi, (%rsp)
    movq %rsi, 8(%rsp)
    call sp_dlsym_choose
    movq (%rsp), %rdi
    movq 8(%rsp), %rsi
    addq $24, %rsp
    .cfi_adjust_cfa_offset -24
2:  jmp *%rax
#elif defined(__aarch64__)
    hint 34 /* bti c */
    adrp x16, sp_next_dlsym
    ldr x16, [x16, :lo12:sp_next_dlsym]
    cbz x16, 1f
    cbz x1, 2f
    ldrb w9, [x1]
    cmp w9, #'c'
    b.ne 2f
    ldrb w9, [x1, #1]
    cmp w9, #'u'
    b.ne 2f
1:  stp x29, x30, [sp, #-32]!
    .cfi_adjust_cfa_offset 32
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    stp x0, x1, [sp, #16]
    bl sp_dlsym_choose
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_adjust_cfa_offset -32
    .cfi_restore x29
    .cfi_restore x30
2:  br x16
#else
#error "stepprof supports x86-64 and aarch64"
#endif
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", %progbits
