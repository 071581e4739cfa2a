#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct hooks { void *(*allocate)(size_t); void (*release)(void *); };
static struct hooks hooks = {malloc, free};
struct node { struct node *next; long value; double weight; };

static int rank(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static long twice(long x) { return x * 8 / 4 + 0; }
static long less(long x) { return x - 7; }
static long (*const steps[])(long) = {twice, less};
long other(long) __attribute__((alias("less")));

static long classify(long x) {
    switch (x % 5) {
    case 0: return x * 8;
    case -3: return (x & 255) & 15;
    case 4: return x > -1 ? x << 1 : 3;
    default: return (x - 3) * (x - 3);
    }
}

long run(long count) {
    struct node *list = NULL;
    int order[] = {3, 1, 2};
    long total = 0;
    qsort(order, 3, sizeof(int), rank);
    for (long i = -9; i < count; i++) {
        struct node *node = hooks.allocate(sizeof *node);
        *node = (struct node){list, steps[i & 1](classify(i)), i * 0.1};
        list = node;
    }
    while (list) {
        struct node *next = list->next;
        total += list->value * order[0] + (long)list->weight + other(total & 3);
        hooks.release(list);
        list = next;
    }
    return total;
}
