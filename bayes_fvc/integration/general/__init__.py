"""The general route: any PyMC model's own values, integrated out by importance sampling.

`units` lays out the corpora whose "speakers" need an m. `declaration` reads a model, `independence`
checks it, and `density` evaluates it through `compiling`. `modes` and `proposals` find where to
sample, and `importance` samples until the error is small.
"""
