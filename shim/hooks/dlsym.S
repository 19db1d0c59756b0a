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

/*
 * The compiler marks C objects as fit for branch protection. One object without the mark takes it
 * from the library, and a library without it takes the shadow stack from its host.
 */
#if defined(__CET__)
#define PROPERTY 0xc0000002 /* GNU_PROPERTY_X86_FEATURE_1_AND */
#define FEATURES (__CET__ & 3)
#elif defined(__ARM_FEATURE_BTI_DEFAULT)
#define PROPERTY 0xc0000000 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
#if defined(__ARM_FEATURE_GCS_DEFAULT)
#define FEATURES 5
#else
#define FEATURES 1
#endif
#endif

#if defined(PROPERTY)
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* the sizes of the name and of the rest; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long PROPERTY, 4, FEATURES, 0
#endif
