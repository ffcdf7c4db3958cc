"""Mask R-CNN (He and others, 2017)."""
