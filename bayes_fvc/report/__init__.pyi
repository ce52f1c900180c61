from . import case as case
from . import check_plots as check_plots
from . import checks as checks
from . import f0_density as f0_density
from . import performance_plots as performance_plots
from . import validation as validation
