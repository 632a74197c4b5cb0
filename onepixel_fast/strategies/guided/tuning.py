"""The search's constants. docs/guided-search.md says what they were fitted on."""

RANKING = {
    "optimism": 0.5,
    "centre": 1.0,
    "contrast": 0.5,
    "curvature": 1.0,
    "surround": 0.0,
    "effect_own": 1.0,
    "effect_fine": 1.0,
    "effect_growth": 1.0,
    "gain_own": 1.0,
    "gain_fine": 2.0,
    "gain_growth": 1.5,
    "own_near": 0.6,
    "own_far": 0.2,
    "own_opposite": 0.0,
    "around_near": 0.7,
    "around_far": 0.4,
    "around_opposite": 0.2,
    "novelty": 0.3,
    "novelty_growth": 1.0,
    "doubt": 0.5,
    "retry": 1.0,
    "retry_optimism": 0.5,
    "spacing": 0.5,
    "shade": 0.5,
}
SOFTNESS = 0.2
SPREAD = 0.5
FIRST_ROUND = 8
LAST_ROUND = 64
ROUND_GROWTH = 10
PATIENCE = 200
ADD_SHARE = 3
DROP_SHARE = 6
