/* Control flow and calls of each kind that the analyses tell apart. */
int printf(const char *, ...);
struct node { struct node *left, *right; double weight; int (*visit)(int); };
int visits;

int is_odd(unsigned n);
int is_even(unsigned n) { return n ? !is_odd(n - 1) + visits++ : 1; }
int is_odd(unsigned n) { return n ? !is_even(n - 1) * visits++ : 0; }

double weigh(struct node *tree) {
    if (!tree || tree->weight < 0.5) return 0;
    return weigh(tree->left) + weigh(tree->right) * tree->visit(visits);
}

int search(int **rows, int size, int wanted) {
    for (int i = 0; i < size; i++) {
        if (!rows[i]) continue;
        for (int j = 0; j < size; j++) {
            if (rows[i][j] < 0) break;
            if (rows[i][j] == wanted) return i * size + j;
        }
    }
    return -1;
}

/* A cycle with two ways in is no natural loop. */
void tangle(int n) {
    if (n & 1) goto second;
first:
    printf("%d", n--);
second:
    printf("%d", n -= 2);
    if (n > 0) goto first;
    return;
never:
    visits++;
    goto never;
}

int interpret(const char *code) {
    static void *labels[] = {&&next, &&stop};
    int top = 0;
next:
    switch (*code++) {
    case 'a': case 'b': top++;
    case 'c': top += is_even(top); break;
    case 'd': do top /= 2; while (printf("%d", top) > 1); break;
    default: goto *labels[top & 1];
    }
    goto next;
stop:
    return top;
}

int main(int count, char **words) { return interpret(words[count - 1]); }
