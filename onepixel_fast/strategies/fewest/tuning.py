"""The constants of the search for the fewest pixels. `benches/tune_fewest.py` compares other values."""

# A step's work.
CHECKED = 4  # moves scored exactly, beside one for each edit that the step adds
SCREENING = 2.0  # work on the screen, as a multiple of the step's exact work
RESCREENING = 0.4  # the share of that spent at the wider level
FIRST_STEP = 4  # how many times larger it is
BLIND_MOVES = 48  # moves tried in a step where there is no screen
# Where new moves come from. The rest are the ranking's.
BESIDE_SET = 0.3  # near an edit of the set
BESIDE_SPARES = 0.3  # near a good move
SAME_COLOUR = 0.85  # the chance that such a move keeps its parent's colour
NEARER = 0.45  # the chance that it lies one pixel away; failing that, two, four, and so on
# The set.
GROW_ONE_IN = 3  # of the edits that still seem needed, added in a step
SWAP_ONE_IN = 6  # of the edits, at most, swapped in a step
SOFTNESS = 0.18  # as in the guided search, but of the margin that is left
SMALL = 6  # a set this small starts afresh when it is stuck,
STUCK = 3  # after so many fruitless steps for each edit
# Giving up: so many fruitless queries, or as many as came before them.
PATIENCE = 150
BLIND_PATIENCE = 3000
LEVELS = (1, 3)
RANKING = {}
