"""Labels, targets and class names as people write them."""
