// Where the host's processor differs from a GPU: subnormals, division by zero, crashes and hangs.
#include <string.h>
#include <sys/time.h>
#include <sys/ucontext.h>

#include "gpu/emulate/source/machine.h"

#if defined(__x86_64__) && defined(__APPLE__)
#define PC(context) (context)->uc_mcontext->__ss.__rip
#define FP(context) (context)->uc_mcontext->__ss.__rbp
#define REMAINDER(context) (context)->uc_mcontext->__ss.__rdx
#define QUOTIENT(context) (context)->uc_mcontext->__ss.__rax
#elif defined(__x86_64__)
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define FP(context) (context)->uc_mcontext.gregs[REG_RBP]
#define REMAINDER(context) (context)->uc_mcontext.gregs[REG_RDX]
#define QUOTIENT(context) (context)->uc_mcontext.gregs[REG_RAX]
#elif defined(__APPLE__)
#define PC(context) (context)->uc_mcontext->__ss.__pc
#define FP(context) (context)->uc_mcontext->__ss.__fp
#else
#define PC(context) (context)->uc_mcontext.pc
#define FP(context) (context)->uc_mcontext.regs[29]
#endif

#ifdef __x86_64__
enum { FLUSH_SUBNORMALS = 0x8040 };

static uint64_t float_mode(void) {
    return __builtin_ia32_stmxcsr();
}

static void set_float_mode(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}

// A GPU gives some value for a division by zero, or for one that overflows, and kernels do both in
// lanes whose results they then drop. So step over the `div`. The least integer stays, as it
// does when it wraps, and otherwise the results are garbage.
static bool skip_division(ucontext_t *context, uint32_t garbage) {
    const uint8_t *start = (const uint8_t *)PC(context); // NOLINT(performance-no-int-to-ptr)
    const uint8_t *at = start + (*start == 0x66);
    at += (*at & 0xF0) == 0x40;
    if ((*at & 0xFE) != 0xF6)
        return false;
    bool has_remainder_register = *at == 0xF7;
    int mode = at[1] >> 6, base = at[1] & 7;
    at += 2;
    if (mode != 3 && base == 4)
        base = *at++ & 7;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    PC(context) += at - start;
    uint64_t dividend = (uint64_t)QUOTIENT(context);
    bool wraps = dividend == UINT32_C(1) << 31 || dividend == UINT64_C(1) << 63;
    if (!wraps)
        QUOTIENT(context) = garbage;
    if (has_remainder_register)
        REMAINDER(context) = wraps ? 0 : garbage;
    return true;
}
#else
enum { FLUSH_SUBNORMALS = 1 << 24 };

static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static bool skip_division(ucontext_t *context, uint32_t garbage) {
    (void)context, (void)garbage;
    return false;
}
#endif

// A worker's time runs out by an alarm, which may come in a prologue, where frames lack the caller.
// So the thread stops at its next call of the machine, and only here if it makes none.
static void on_alarm(TtMachine *m, uintptr_t place, const void *frame) {
    enum { MOST_ALARMS = 20 };
    m->host->private_bytes = 0;
    if (++m->alarms > MOST_ALARMS && tt_machine_has_code(m, place))
        tt_machine_time_out(m, tt_machine_site(m, place, frame));
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
}

// It leaves by switching to the scheduler, since the thread is not to go on.
static void on_signal(int number, siginfo_t *info, void *untyped) {
    ucontext_t *context = untyped;
    stack_t stack;
    sigaltstack(NULL, &stack);
    TtMachine *m = stack.ss_sp;
    bool overflowed = (uintptr_t)info->si_addr - (uintptr_t)m->private_memory < m->private_bytes;
    const void *frame = (const void *)FP(context); // NOLINT(performance-no-int-to-ptr)
    uintptr_t place = (uintptr_t)PC(context);
    if (number == SIGFPE && skip_division(context, m->host->unwritten * 0x01010101U)) {
        tt_machine_note(m, TT_CLUE_DIVISION, &(TtClue){.site = tt_machine_site(m, place, frame)});
        return;
    }
    if (number == SIGALRM) {
        on_alarm(m, place, frame);
        return;
    }
    tt_machine_fault(m, overflowed ? 0 : tt_machine_site(m, place, frame), "crashes: %s",
                     overflowed ? "its stack overflows" : strsignal(number));
}

void tt_machine_run_guarded(TtMachine *machine) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGALRM};
    stack_t stack = {.ss_sp = machine->signal_stack, .ss_size = sizeof machine->signal_stack};
    stack_t usual_stack;
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    struct sigaction usual[TT_COUNT(signals)];
    sigaltstack(&stack, &usual_stack);
    for (size_t i = 0; i < TT_COUNT(signals); i++)
        sigaction(signals[i], &action, &usual[i]);
    uint64_t mode = float_mode();
    if (machine->launch->binding->dialect == TT_DIALECT_METAL)
        set_float_mode(mode | FLUSH_SUBNORMALS);
    tt_machine_run_grid(machine);
    if (machine->alarms)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    set_float_mode(mode);
    for (size_t i = 0; i < TT_COUNT(signals); i++)
        sigaction(signals[i], &usual[i], NULL);
    sigaltstack(&usual_stack, NULL);
}
