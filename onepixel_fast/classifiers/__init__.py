"""Classifiers as their owners made them: 8-bit images in, scores out."""
