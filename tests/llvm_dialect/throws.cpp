struct Guard { int *count; ~Guard() { ++*count; } };
struct Shape { virtual int area(int side) const { return side * 8; } virtual ~Shape() {} };
int risky(int);

int attempt(int x) {
    int count = 0;
    Shape shape, *chosen = &shape;
    try {
        Guard guard{&count};
        if (risky(x - 1) > -1) throw x;
        return chosen->area(risky(x << 1));
    } catch (int thrown) {
        return thrown + count;
    } catch (...) {
        return -1;
    }
}
