"""Fits the line's slope in one pass, at the learning rate in RATE."""

import json
import os

rate, slope = float(os.environ["RATE"]), 0.0
with open("data.json") as data:
    for x, y in json.load(data):
        slope += rate * (y - slope * x) * x
print(f"rate={rate} slope={slope:.2f}")
