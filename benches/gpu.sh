#!/usr/bin/env bash
# Checks and times everything on CUDA. Run it in a checkout, after installing the cuda and bench extras.
set -euo pipefail
cd "$(dirname "$0")/.."

# Stop here if there is no working GPU.
python -m onepixel_fast inspect allconv --device cuda

status=0
python -m pytest || status=1  # these see no GPU; test_gpu.py makes the checks on it
ONEPIXEL_DEVICE=cuda ONEPIXEL_IMAGES=200 python -m pytest \
    benches/test_gpu.py benches/test_evaluators.py benches/test_attacks.py benches/test_peers.py \
    -k "not same_success and not int8 and not zoo" || status=1
exit "$status"
