#include "ledger.h"

namespace statistics {

template <typename Value> struct Greatest {
    Value value{};
    void see(Value other);
};

template <typename Value> void Greatest<Value>::see(Value other) {
    if (other > value)
        value = other;
}

} // namespace statistics

amount largest(const ledger *ledger) {
    using namespace statistics;
    Greatest<amount> greatest;
    for (int position = 0; position < ledger->count; position++)
        greatest.see(ledger->entries[position].value);
    return greatest.value;
}

__attribute__((noinline)) void report(const ledger *ledger) {
    int width = 12;
    for (int position = 0; position < ledger->count; position++) {
        const entry &entry = ledger->entries[position];
        printf("%*s %lu %lu\n", width, name_of(entry.kind), entry.value, fee_for(entry.value));
    }
    printf("balance %ld\n", balance(ledger));
    printf("full %d\n", is_full(ledger));
}
