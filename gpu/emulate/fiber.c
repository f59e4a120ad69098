// swapcontext makes a system call for each switch, is ten times as slow, and is deprecated on
// macOS. A switch only has to keep the registers that a call keeps.
#include "gpu/emulate/fiber.h"

#include <stdint.h>
#include <string.h>

#ifdef __APPLE__
#define FUNCTION(name) ".p2align 4\n.globl _" name "\n.private_extern _" name "\n_" name ":\n"
#define BEGIN ".text\n"
#define END ""
#else
#define FUNCTION(name)                                                                             \
    ".p2align 4\n.globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n"
#define BEGIN ".pushsection .text\n"
#define END ".popsection\n"
#endif

// Where a new fiber's first switch returns to. A backtrace ends there.
void tt_fiber_enter(void);

// The slots are the words of what a switch leaves on the stack.
// clang-format off
#if defined(__x86_64__)
enum { SLOT_ARGUMENT = 2, SLOT_START = 3, SLOT_RETURN = 6, SLOT_COUNT = 9 };
__asm__(BEGIN
        FUNCTION("tt_fiber_switch")
        "pushq %rbp\n pushq %rbx\n pushq %r12\n pushq %r13\n pushq %r14\n pushq %r15\n"
        "movq %rsp, (%rdi)\n"
        "movq %rsi, %rsp\n"
        "popq %r15\n popq %r14\n popq %r13\n popq %r12\n popq %rbx\n popq %rbp\n"
        "ret\n"
        FUNCTION("tt_fiber_enter")
        ".cfi_startproc\n .cfi_undefined %rip\n"
        "movq %r13, %rdi\n"
        "callq *%r12\n"
        "ud2\n .cfi_endproc\n"
        END);
#elif defined(__aarch64__)
enum { SLOT_ARGUMENT = 0, SLOT_START = 1, SLOT_RETURN = 11, SLOT_COUNT = 20 };
__asm__(BEGIN
        FUNCTION("tt_fiber_switch")
        "sub sp, sp, #160\n"
        "stp x19, x20, [sp]\n stp x21, x22, [sp, #16]\n stp x23, x24, [sp, #32]\n"
        "stp x25, x26, [sp, #48]\n stp x27, x28, [sp, #64]\n stp x29, x30, [sp, #80]\n"
        "stp d8, d9, [sp, #96]\n stp d10, d11, [sp, #112]\n"
        "stp d12, d13, [sp, #128]\n stp d14, d15, [sp, #144]\n"
        "mov x2, sp\n"
        "str x2, [x0]\n"
        "mov sp, x1\n"
        "ldp x19, x20, [sp]\n ldp x21, x22, [sp, #16]\n ldp x23, x24, [sp, #32]\n"
        "ldp x25, x26, [sp, #48]\n ldp x27, x28, [sp, #64]\n ldp x29, x30, [sp, #80]\n"
        "ldp d8, d9, [sp, #96]\n ldp d10, d11, [sp, #112]\n"
        "ldp d12, d13, [sp, #128]\n ldp d14, d15, [sp, #144]\n"
        "add sp, sp, #160\n"
        "ret\n"
        FUNCTION("tt_fiber_enter")
        ".cfi_startproc\n .cfi_undefined x30\n"
        "mov x0, x19\n"
        "blr x20\n"
        "brk #0\n .cfi_endproc\n"
        END);
#else
#error "fibers are written for x86-64 and arm64"
#endif
// clang-format on

TtFiber tt_fiber_new(void *top, void (*start)(void *), void *argument) {
    uintptr_t slots[SLOT_COUNT] = {
        [SLOT_ARGUMENT] = (uintptr_t)argument,
        [SLOT_START] = (uintptr_t)start,
        [SLOT_RETURN] = (uintptr_t)tt_fiber_enter,
    };
    return memcpy((char *)top - sizeof slots, slots, sizeof slots);
}
