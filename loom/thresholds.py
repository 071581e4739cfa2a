"""The sizes at which Loom changes from one way of doing a job to another. Results are the same."""

# Arrays and columns

FEW_VALUES = 64
"""Up to so many values, a Python loop is quicker than Arrow's kernels."""
WORTH_A_TABLE = 1024
"""With more IDs, a table by ID is quicker than sorting or searching."""
DENSE_IDS = 6
"""With a value for one ID in so many, scanning a table of flags is quicker than sorting."""
SHORT_LIST = 4
"""Among so few operands, comparing all pairs finds a repeat sooner than sorting does."""
SORTED_IN_THREADS = 200_000
"""So many rows are sorted in several threads."""
SPARE_PARTS = 64
"""A store's properties may gain so many parts before those are merged."""
MATCHES_PER_FETCH = 4096
"""A callback's surroundings are fetched for so many matches at once."""
WORTH_SCIPY = 20_000
"""Python sorts fewer vertices and edges in a fraction of the time that importing SciPy takes."""
EDGES_PER_MATCH = 1000
"""With more edges than this for each match, a walk from the matches beats reading all edges."""

# Planning

FEW_TYPES = 4
"""A filter on so few types prunes a scan, even where the joins imply it."""
WORTH_RANKING = 6
"""So many interchangeable nodes are ranked before they are joined."""
HUB_INPUTS = 64
"""Past this many inputs, a vertex's are not searched one by one for every match."""
PAIRWISE_ANTI_JOINS = 64
"""Up to so many pairs of nodes get an anti-join each, to show a match induced."""
FEW_CHOICES = 16
"""`in` a constant list of so many items is a comparison with each."""

# Narrowing a search

WORTH_A_WALK = 20_000
"""A graph with fewer vertices is read whole sooner than its rarest type is found."""
EDGES_PER_READ = 100
"""One more read of a store takes as long as so many more edges in it do."""
SPARE_EDGES = 1000
"""A walk may read so many edges, however small the graph."""
WALK_SHARE_IN_MEMORY = 2
"""Walking one edge in so many takes as long as matching in the whole graph does."""
WALK_SHARE_STORED = 64
"""The same, of a stored graph."""
WORTH_A_STORED_WALK = 4_000_000
"""A stored graph with fewer edges is matched in full sooner than a walk's statements run."""
KNOWN_TYPES = 50_000
"""A stored graph remembers the types of so many vertices, to spare a walk's statements."""
VERTICES_PER_START = 4
"""A walk starts from at most one vertex in so many."""

# Queries

RANGES_WORTH_ROWS = 200_000
"""With more expected rows, `max_n` goes through ranges of IDs."""
FIRST_RANGE_IDS = 128
"""The first of those ranges has at least so many IDs."""
RANGE_SPARE_ROWS = 4096
"""A range is split if it has so many more rows than are wanted."""
ARROW_WORTH_ROWS = 100_000
"""A larger result is quicker to fetch as Arrow."""
LONG_QUERY_ROWS = 1_000_000
"""A query with more expected rows runs in a thread, so that Ctrl-C can stop it."""
LONG_EXPRESSION_ROWS = 100_000
"""So do expressions on more rows than this."""
MOST_KEPT_PIECES = 32
"""Edits may cut a mirror's rows into so many pieces before those are copied together."""
KEPT_BATCH_ROWS = 1 << 17
"""DuckDB gives each batch of a mirror's rows to one thread."""
CACHED_VERTICES = 250_000
"""So many of a stored graph's vertices may be Python's dicts at once."""

# Rules

REMEMBERED_ROWS = 512
"""For so few rows an expression costs only its planning, which rows seen before can spare."""
REMEMBERED_BYTES = 1 << 16
"""Computed values are remembered only if they and their inputs are no larger in all."""
SHORT_ROWS = 8192
"""Expressions on so few rows share a statement."""
WORTH_A_STATEMENT = 4096
"""With more rows, each condition runs alone, and spares the next the rows that it refuses."""
FEW_ARRANGEMENTS = 24
"""So many of each match are quicker to find in SQL than to make when they are needed."""
FEWEST_ROOTS = 30_000
"""A block with fewer roots of terms is not worth a thread."""
MOST_ROOTS = 150_000
"""One with more would not fit the processor's caches."""
SPARE_PAIRS = 10_000
"""A join of roots may make so many more pairs than it has rows, before it is narrowed."""
STALLED = 8
"""A round that settles less than one claim in so many has met long chains of conflicts."""
BATCH_VERTICES = 500_000
"""Stored graphs with so many vertices in all are rewritten as one."""

# Datalog

VERTICES_PER_QUESTION = 8
"""With matches for less than one vertex in so many, only what those need is computed."""
VERTICES_PER_EVALUATION = 20_000
"""Asking about so many more vertices takes about as long as one more evaluation."""
TRIAL_DERIVATIONS = 100_000
"""A recursion that is not linear, and needs more, is worth planning round by round."""
TRIAL_ROWS = 20_000
"""One that reads more rows is taken to need more."""
TRIAL_ROUNDS = 500
"""A closure that needs more is deep, and quicker to find by a search of its edges."""
WORTH_PATHS = 5000
"""On fewer rows, any recursion is quicker than loading SciPy."""
PATH_EDGES_PER_ROW = 4
"""A recursion whose joins make more edges of each row had better make only those it needs."""
MOST_PATH_EDGES = 4_000_000
"""More would take much memory, which cannot spill."""
SEMI_JOIN_SHARE = 4
"""A table that only tests rows is hashed, unless it has over so many times as many."""
WORTH_CODING = 2000
"""So many strings among the facts are worth numbering."""
FAN_SAMPLE_ROWS = 30_000
"""A larger table's statistics come from a sample of about this size."""
HEAD_START_SECONDS = 0.03
"""After so long, demand that may cost more than it saves gets a rival that does without."""
THIN_ROUND = 200
"""A round is thin if it adds less than one row for so many that are known."""
THIN_ROWS = 2000
"""So is one that adds fewer, since its statements take longer to plan than to run."""
THIN_ROUNDS = 50
"""After so many of those, the rest is likely to be long, and cheaper as one query."""
STALE_PLAN = 4
"""A clause is planned again once a table is so many times larger or smaller."""

# Saturation

MATCHES_PER_BATCH = 100_000
"""A rule's matches in an e-graph are handled about so many at a time."""
WORTH_A_SECOND_START = 50_000
"""In a smaller e-graph, the search for a cheap form also starts from the graph as it is."""
WORTH_EXACT_NEEDS = 20_000
"""In a smaller one, it also starts from the sets of operators that classes need: up to 50 MB."""
