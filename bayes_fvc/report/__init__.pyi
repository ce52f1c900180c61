from . import case as case
from . import check_plots as check_plots
from . import checks as checks
from . import performance_plots as performance_plots
from . import validation as validation
