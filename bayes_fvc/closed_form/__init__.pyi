from . import gamma_search as gamma_search
