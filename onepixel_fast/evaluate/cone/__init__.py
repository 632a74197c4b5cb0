"""The cone: recompute only the positions of each feature map that an edit can change."""
