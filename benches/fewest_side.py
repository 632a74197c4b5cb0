"""One side of a comparison with the released version. It uses public names only, so an older install can run it too.

python benches/fewest_side.py [function:]MODEL.onnx PHOTOS.npz attack|audit OPTIONS_AS_JSON
"""

import json
import resource
import sys
import time

import numpy as np

import onepixel_fast as opf

if __name__ == "__main__":
    path, photos, call, options = sys.argv[1:]
    with np.load(photos) as data:
        images, labels, mean, std = (data[name] for name in ("images", "labels", "mean", "std"))
    search = getattr(opf, call)
    start = time.process_time()
    model = opf.load_model(path.removeprefix("function:"), mean=mean, std=std, device="cpu", threads=1)
    if path.startswith("function:"):
        model = model.predict
    results = search(model, images, labels, check_accuracy=False, **json.loads(options))
    figures = {
        "seconds": time.process_time() - start,
        "pixels": [len(result.edits) if result.status == "fooled" else None for result in results],
        "queries": [result.queries for result in results],
        "peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    print(json.dumps(figures))
