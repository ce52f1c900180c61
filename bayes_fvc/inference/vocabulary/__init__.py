"""The fit of `hierarchical-vocabulary`, which needs quadrature and no sampling."""
