"""Accuracy and cost of `align` and `train`: python -m benchmarks.turnover --help"""
