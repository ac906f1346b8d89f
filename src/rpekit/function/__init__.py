"""Absorbance, and the prediction of TER, VEGF ratio or cell count from bright-field images.

Its modules are imported one by one, so that converting frames doesn't wait for the segmenter.
"""
