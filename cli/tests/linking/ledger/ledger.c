#include "ledger.h"

static int refusals;

const char *name_of(enum kind kind) {
    switch (kind) {
    case DEPOSIT:
        return "deposit";
    case WITHDRAWAL:
        return "withdrawal";
    default:
        return "fee";
    }
}

amount fee_for(amount value) {
    amount fee = value / 50;
    fee += 3;
    return fee;
}

int record(struct ledger *ledger, enum kind kind, amount value) {
    if (is_full(ledger))
        goto refused;
    struct entry entry = {kind, value, name_of(kind)};
    ledger->entries[ledger->count] = entry;
    ledger->count += 1;
    return 0;
refused:
    refusals += 1;
    printf("refused for the %d. time\n", refusals);
    return -1;
}

__attribute__((noinline)) long balance(const struct ledger *ledger) {
    long total = 0;
    for (int position = 0; position < ledger->count; position++) {
        const struct entry *entry = &ledger->entries[position];
        total += entry->kind == DEPOSIT ? entry->value : -entry->value;
    }
    total *= 100;
    return total;
}
