#include "ledger.h"

int main(int count, char **arguments) {
    static struct ledger ledger;
    amount value = 500 * count;
    record(&ledger, DEPOSIT, value);
    record(&ledger, WITHDRAWAL, 120);
    record(&ledger, FEE, fee_for(value));
    report(&ledger);
    printf("largest %lu\n", largest(&ledger));
    return 0;
}
