"""Images, labels, targets and masks as people keep them, turned into cases."""
