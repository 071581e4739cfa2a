"""Twelve unlike Datalog programs, for Loom and for clingo. Each makes its own facts from `N`.

The answer is always the relation `r`.
"""

from __future__ import annotations

from typing import NamedTuple


class Everyday(NamedTuple):
    size: int
    loom: str
    clingo: str


_EDGES = "e(a, (a * a * 7 + k * 131 + 3) % N) :- a in range(N), k in range(2). "
_ASP_EDGES = "e(A, (A * A * 7 + K * 131 + 3) \\ N) :- A = 0..N - 1, K = 0..1. "
_RING = range(20)

PROGRAMS = {
    "primes": Everyday(
        100_000,
        """n(x) :- x in range(2, N). small(x) :- n(x), x * x < N.
        product(a * b) :- small(a), b in range(a, N // a + 1). r(x) :- n(x), not product(x).""",
        """n(2..N - 1). small(X) :- n(X), X * X < N.
        product(A * B) :- small(A), B = A..N / A. r(X) :- n(X), not product(X).""",
    ),
    "peano": Everyday(
        400,
        """nat(0). nat(x + 1) :- nat(x), x < N. succ(a, a + 1) :- nat(a), nat(a + 1).
        add(a, 0, a) :- nat(a). add(a, b, c) :- succ(p, b), add(a, p, q), succ(q, c).
        r(a, 0, 0) :- nat(a). r(a, b, c) :- succ(p, b), r(a, p, q), add(a, q, c).""",
        """nat(0). nat(X + 1) :- nat(X), X < N. succ(A, A + 1) :- nat(A), nat(A + 1).
        add(A, 0, A) :- nat(A). add(A, B, C) :- succ(P, B), add(A, P, Q), succ(Q, C).
        r(A, 0, 0) :- nat(A). r(A, B, C) :- succ(P, B), r(A, P, Q), add(A, Q, C).""",
    ),
    "counter": Everyday(20_000, "r(0). r(x + 1) :- r(x), x < N.", "r(0). r(X + 1) :- r(X), X < N."),
    "collatz": Everyday(
        20_000,
        """r(x) :- x in range(1, N). r(x // 2) :- r(x), x % 2 == 0.
        r(3 * x + 1) :- r(x), x % 2 == 1.""",
        "r(1..N - 1). r(X / 2) :- r(X), X \\ 2 = 0. r(3 * X + 1) :- r(X), X \\ 2 = 1.",
    ),
    "pascal": Everyday(
        300,
        """n(x) :- x in range(N). r(x, 0, 1) :- n(x). r(0, y, 1) :- n(y).
        r(x, y, (a + b) % 1009) :- n(x), n(y), r(x - 1, y, a), r(x, y - 1, b).""",
        """n(0..N - 1). r(X, 0, 1) :- n(X). r(0, Y, 1) :- n(Y).
        r(X + 1, Y, (A + B) \\ 1009) :- r(X, Y, A), r(X + 1, Y - 1, B).""",
    ),
    "knight": Everyday(
        300,
        """step(a, b) :- a in [-2, -1, 1, 2], b in [-2, -1, 1, 2], abs(a) != abs(b). r(0, 0).
        r(u, v) :- r(x, y), step(a, b), u = x + a, v = y + b, n(u), n(v).
        n(x) :- x in range(N).""",
        """step(A, B) :- A = (-2; -1; 1; 2), B = (-2; -1; 1; 2), |A| != |B|. r(0, 0).
        r(U, V) :- r(X, Y), step(A, B), U = X + A, V = Y + B, n(U), n(V).
        n(0..N - 1).""",
    ),
    "words": Everyday(
        10,
        """letter("a"). letter("b"). letter("c"). r("", 0).
        r(w + c, n + 1) :- r(w, n), letter(c), n < N.""",
        """letter("a"; "b"; "c"). r("", 0).
        r(@joined(W, C), K + 1) :- r(W, K), letter(C), K < N.""",
    ),
    "routes": Everyday(
        12,
        """r([0], 0, 0).
        r(p + [b], b, n + 1) :- r(p, a, n), b in [2 * a % 97, (3 * a + 1) % 97], n < N.""",
        """r((nil, 0), 0, 0).
        r((P, B), B, K + 1) :- r(P, A, K), B = (2 * A \\ 97; (3 * A + 1) \\ 97), K < N.""",
    ),
    "ring": Everyday(
        10_000,
        _EDGES
        + "p0(0). r(v) :- p7(v). "
        + " ".join(f"p{(i + 1) % 20}(b) :- p{i}(a), e(a, b)." for i in _RING),
        _ASP_EDGES
        + "p0(0). r(V) :- p7(V). "
        + " ".join(f"p{(i + 1) % 20}(B) :- p{i}(A), e(A, B)." for i in _RING),
    ),
    "brackets": Everyday(
        600,
        """open(i) :- i in range(N), i * i * 7 % 11 < 6. close(i) :- i in range(N), not open(i).
        r(i, i) :- i in range(N + 1).
        r(i, k) :- open(i), r(i + 1, j), close(j), r(j + 1, k).""",
        """open(I) :- I = 0..N - 1, I * I * 7 \\ 11 < 6. close(I) :- I = 0..N - 1, not open(I).
        r(I, I) :- I = 0..N.
        r(I, K) :- open(I), r(I + 1, J), close(J), r(J + 1, K).""",
    ),
    "degrees": Everyday(
        15_000,
        _EDGES + "r(v, n, s) :- e(v, _), n = count(u: e(u, v)), s = sum(w: e(v, w)).",
        _ASP_EDGES + "r(V, K, S) :- e(V, _), K = #count{U : e(U, V)}, S = #sum{W : e(V, W)}.",
    ),
    "triangles": Everyday(
        15_000,
        _EDGES
        + """near(a, b) :- (e(a, b) or e(b, a)).
        r(a, c) :- near(a, b), near(b, c), a < c, not near(a, c).""",
        _ASP_EDGES
        + """near(A, B) :- e(A, B). near(A, B) :- e(B, A).
        r(A, C) :- near(A, B), near(B, C), A < C, not near(A, C).""",
    ),
}
