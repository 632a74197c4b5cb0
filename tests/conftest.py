"""The tests give the same results on every machine, so they see no GPU. benches/test_gpu.py checks a real one."""

import os

os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
