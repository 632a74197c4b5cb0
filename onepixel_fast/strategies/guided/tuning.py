"""The search's constants. docs/guided-search.md says what they were fitted on."""

RANKING = {
    "optimism": 0.3,
    "centre": 2.0,
    "contrast": 0.2,
    "curvature": 0.41,
    "effect_own": 1.3,
    "effect_fine": 3.0,
    "effect_coarse": 10.0,
    "gain_own": 4.7,
    "gain_fine": 0.44,
    "gain_growth": 1.15,
    "own_near": 0.53,
    "own_far": 0.73,
    "own_opposite": 0.78,
    "around_near": 0.61,
    "around_far": 0.42,
    "around_opposite": 0.91,
    "novelty_fine": 0.33,
    "novelty_coarse": 0.88,
    "retry": 0.87,
    "retry_optimism": 0.29,
    "spacing": 0.11,
    "shade": 0.96,
}
SOFTNESS = 0.18
SPREAD = 0.28
FIRST_ROUND = 8
LAST_ROUND = 64
ROUND_GROWTH = 10
PATIENCE = 150
ADD_SHARE = 3
DROP_SHARE = 6
POLISH_AT = 800
PATIENCE_SHARE = 0.03
DEEP = 2
RECOLOUR = 1
KICK = 0.2
RIVAL = 0.7
RIVAL_P = 0.35
POOL = 20
POOL_GROWTH = 5
