"""Compare constants of the search for the fewest pixels, on photos that the benches do not use.

ONEPIXEL_MODELS=exports ONEPIXEL_PHOTOS=imagenet python -m benches.tune_fewest resnet18 8 '{}' '{"CHECKED": 4}'

Each JSON object replaces constants of strategies/guided/tuning.py, or `audit`'s budget or seed.
"""

import json
import sys
import time
from unittest.mock import patch

import onepixel_fast as opf
from benches.photos import MOST_PIXELS, correct_photos, mean_pixels, model_path, normalisation
from onepixel_fast.strategies.guided import tuning

if __name__ == "__main__":
    name, count, *trials = sys.argv[1:]
    photos = correct_photos(name, slice(0, 60, 2), int(count))
    model = opf.load_model(model_path(name), device="cpu", threads=1, **normalisation(name))
    opf.audit(model, photos["images"][:1], budget=10)  # plans the fast paths
    for trial in trials:
        constants = json.loads(trial)
        options = {key: constants.pop(key) for key in ("budget", "seed") if key in constants}
        with patch.dict(vars(tuning), constants):
            start = time.process_time()
            results = opf.audit(model, **photos, pixels=MOST_PIXELS, check_accuracy=False, **options)
        pixels = [result.pixels for result in results]
        print(f"{trial}: {mean_pixels(pixels):.2f} pixels in {time.process_time() - start:.0f} s; {pixels}", flush=True)
