#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long amount;

enum kind { DEPOSIT = 1, WITHDRAWAL = 2, FEE = 7 };

struct entry {
    enum kind kind;
    amount value;
    const char *note;
};

struct ledger {
    struct entry entries[16];
    int count;
};

static inline int is_full(const struct ledger *ledger) {
    int limit = 16;
    return ledger->count >= limit;
}

int printf(const char *, ...);
int record(struct ledger *ledger, enum kind kind, amount value);
amount fee_for(amount value);
const char *name_of(enum kind kind);
long balance(const struct ledger *ledger);
void report(const struct ledger *ledger);
amount largest(const struct ledger *ledger);

#ifdef __cplusplus
}
#endif
