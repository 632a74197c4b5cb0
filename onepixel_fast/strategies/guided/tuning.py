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
