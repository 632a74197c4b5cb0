"""The fitted constants of the guided search. docs/guided-search.md says what they were fitted on."""

RANKING = {
    # What the image alone says of a move.
    "centre": 2.0,  # how fast the expected effect falls toward the border
    "contrast": 0.2,  # how it rises where a pixel differs from its neighbours
    "curvature": 0.41,  # the square's weight in a colour's distance
    "tint": 0.0,  # the power of a corner's effect so far, beside the others', in its distance
    # How many answers the coarser estimate is worth: at the pixel itself, and from the finest cells to the coarsest.
    "effect_own": 1.3,
    "effect_fine": 3.0,
    "effect_coarse": 10.0,
    "gain_own": 4.7,
    "gain_fine": 0.44,
    "gain_growth": 1.15,  # per level
    # How much of a gain carries to a corner one, two or three channels away: at the same pixel, and around it.
    "own_near": 0.53,
    "own_far": 0.73,
    "own_opposite": 0.78,
    "around_near": 0.61,
    "around_far": 0.42,
    "around_opposite": 0.91,
    # The bonus, in expected effects, for any untried move, and per level for a cell with no answers.
    "optimism": 0.3,
    "novelty_fine": 0.33,
    "novelty_coarse": 0.88,
    # A move answered on another base: how much of its gain is expected again, and its bonus.
    "retry": 0.87,
    "retry_optimism": 0.29,
    # How far and how deeply a chosen move shades the bonus of others in its round.
    "spacing": 0.11,
    "shade": 0.96,
}
SOFTNESS = 0.18  # the temperature of the margin over rivals, as a share of the clean margin
SPREAD = 0.28  # the weight, in a move's effect, of its change to all the rivals; the rest is its gain's size

# The search for the fewest pixels. benches/tune_fewest.py compares other values.
# A step's work.
CHECKED = 2  # moves scored exactly, beside one for each edit that the step adds,
MOST_CHECKED = 3  # up to so many
SCREENING = 2.6  # work on the screen, as a multiple of the step's exact work,
MOST_SCREENED = 600  # and at most that of so many moves at the narrowest level
RESCREENING = 0.3  # the share of that spent at the wider level
FIRST_STEP = 4  # how many times larger the first step is
BLIND_MOVES, BLIND_SPARES = 48, 8  # new and known moves in a step where there is no screen
# Where new moves come from. The rest are the ranking's, with these of its weights changed.
SCOUT_RANKING = {"centre": 1.0, "contrast": 4.0, "curvature": 2.0, "optimism": 1.5, "tint": 1.0}
BESIDE_SET = 0.3  # the share drawn near an edit of the set,
BESIDE_SPARES = 0.3  # and near a good move
SAME_COLOUR = 0.85  # the chance that such a move keeps its parent's colour
NEARER = 0.3  # the chance that it lies one pixel away; failing that, two, four, and so on
# The set.
GROW_ONE_IN = 3  # of the edits that still seem needed, added in a step,
GROWTH = 0.5  # and at most this share of the set, and two more
SWAP_ONE_IN = 6  # of the edits, at most, swapped in a step
RETRY = 0.33  # of the mean loss, added to an edit's own each time that dropping it leads nowhere
SMALL = 6  # a set this small starts afresh
STUCK = 3  # after so many fruitless steps for each edit
KEPT_SPARES = 48  # good moves that a result keeps for a later search
# Giving up: after so many fruitless queries, or this share of the budget, or as many as came before them.
PATIENCE, BLIND_PATIENCE, PATIENCE_SHARE = 90, 3000, 0.33
# And on an image that all the pixels have not fooled: if the pace of so many queries leads nowhere near a success.
PACE_QUERIES, NEAR_MISS = 40, 0.3
